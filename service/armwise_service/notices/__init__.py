"""Tells people of verdicts, alerts and drops, and sends the weekly digest."""
