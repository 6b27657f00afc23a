"""Segment's HTTP tracking API, which RudderStack speaks too."""
