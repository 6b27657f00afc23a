"""Metrics in parts of a test: by placement, segment, week, or the arms of another test."""
