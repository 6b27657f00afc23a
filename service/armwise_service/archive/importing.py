"""Brings history from files straight into the archive: all of it, or none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from armwise.errors import InputError
from armwise.files.events import read_events
from armwise.files.problems import Problems
from armwise_service.archive.archive import Archive, mark_edited
from armwise_service.archive.due_looks import take_due_looks
from armwise_service.archive.event_writer import grouped
from armwise_service.log.imports import publishing
from armwise_service.storage import Storage

_CLOCK_LEAD = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Imported:
    """How an import went."""

    events: int
    # Rows of forgotten users.
    left_out: int
    notes: list[str]


def import_files(
    storage: Storage, archive: Archive, paths: Sequence[Path], tell: Callable[[str], None]
) -> Imported:
    """Check and stage every row, and publish only if all are valid."""
    now, problems, rows = datetime.now(UTC), Problems(), 0
    archive.claim(storage.log)
    storage.definitions.offer(archive.definitions())
    storage.definitions.refresh()
    tables = (
        table
        for path in paths
        for table in read_events(path, problems=problems, latest=now + _CLOCK_LEAD)
    )
    with archive.writer() as writer:
        for table in grouped(tables):
            if not problems.count:
                writer.add(table)
            rows += len(table)
            tell(f"Read {rows:,} events")
        if problems.count:
            raise InputError(f"nothing was imported: {problems.summary()}")
        take_due_looks(storage, archive)
        with publishing(storage.log):
            writer.publish()
            mark_edited(storage.log)
    return Imported(events=writer.rows, left_out=rows - writer.rows, notes=problems.notes)
