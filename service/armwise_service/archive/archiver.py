"""Moves the log's entries to the archive: with no cursor and no lock, so any number may run."""

import time
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa

from armwise_service.archive.archive import Archive
from armwise_service.archive.event_writer import OvertakenError
from armwise_service.archive.parsing import in_chunks, parse
from armwise_service.archive.recent_events import note_recent_events
from armwise_service.log.base import LogBackend, LogUnavailableError

# So much in the log is worth a round of requests, however fresh it is.
_WORTH_A_ROUND_BYTES = 4 << 20


class Archiver:
    """Deletes an entry only once its events are durable in the archive."""

    def __init__(self, log: LogBackend, archive: Archive) -> None:
        self._log = log
        self._archive = archive
        self._archived: list[str] = []
        self._noted: set[str] = set()

    def is_due(self, wait_seconds: float) -> bool:
        """Whether the entries have waited this long, or are many. If not, the console sees them."""
        oldest_us = self._log.backlog().oldest_us
        if oldest_us is None or abs(time.time() - oldest_us / 1e6) >= wait_seconds:
            return oldest_us is not None
        waiting, size = [], 0
        for entry in self._log.entries():
            waiting.append(entry)
            if (size := size + len(entry.batch)) >= _WORTH_A_ROUND_BYTES:
                return True
        if new := [entry for entry in waiting if entry.id not in self._noted]:
            note_recent_events(self._log, self._archive, parse(new))
        self._noted = {entry.id for entry in waiting}
        return False

    def run(self, renew_lease: Callable[[], object] = lambda: None) -> int:
        """Archive what the log holds now, and give its size in bytes."""
        # A log that refuses deletions would otherwise have the same entries archived every round.
        self._delete_archived()
        size = 0
        for chunk in in_chunks(self._log.entries()):
            if size:
                renew_lease()
            self._archive.claim(self._log)
            events = parse(chunk)
            self._write(events)
            self._archived = [entry.id for entry in chunk]
            self._delete_archived()
            # The console can do without this round. Archiving must go on.
            with suppress(LogUnavailableError):
                note_recent_events(self._log, self._archive, events)
            size += sum(len(entry.batch) for entry in chunk)
        return size

    def _write(self, events: pa.Table) -> None:
        while True:
            with suppress(OvertakenError), self._archive.writer() as writer:
                writer.add(events)
                writer.publish()
                return

    def _delete_archived(self) -> None:
        if self._archived:
            self._log.delete(self._archived)
            self._archived = []
