"""The life of an experiment or placement: its edits, its states and their history."""
