"""Refreshes a report at the cost of what is new. All that it stores is a cache.

A person's row depends only on the events of the ids that claims join to theirs. So the steps that
make all rows can be run on just the people with news, and their rows put in place of the old ones.
"""
