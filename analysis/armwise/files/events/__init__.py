"""Events from and to files, as tables of the archive's columns.

Reading goes: `inputs` or `query` find the tables; `parts` turns each part of one into checked
events, by way of `trackers`, `field_columns`, `type_names`, `field_values` and `checking`; `orders`
joins the lines of purchases; `identity` gives ids and leaves out what is known.
"""

from armwise.files.events.mapping import EventMapping
from armwise.files.events.reading import Day, read_events
from armwise.files.events.staging import stage_events, tables_of
from armwise.files.events.writing import EventFormat, format_of, write_events

__all__ = [
    "Day",
    "EventFormat",
    "EventMapping",
    "format_of",
    "read_events",
    "stage_events",
    "tables_of",
    "write_events",
]
