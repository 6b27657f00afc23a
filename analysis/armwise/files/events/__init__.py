"""Events from and to files, as tables of the archive's columns."""

from armwise.files.events.from_files import read_events
from armwise.files.events.staging import StagedEvents, stage_events
from armwise.files.events.writing import EventFormat, format_of, write_events

__all__ = [
    "EventFormat",
    "StagedEvents",
    "format_of",
    "read_events",
    "stage_events",
    "write_events",
]
