"""Lets a page or a mobile app log a list that it was served, with a token in place of a key."""
