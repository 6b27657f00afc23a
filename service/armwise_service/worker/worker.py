"""The worker's three jobs. Each has its own thread, so that none waits for another."""

import logging
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

from armwise_service.archive.archive import Archive, last_edited, mark_edited
from armwise_service.archive.archiver import Archiver
from armwise_service.archive.compaction import compact, sweep
from armwise_service.archive.parsing import CHUNK_BYTES
from armwise_service.archive.recent_events import note_recent_events
from armwise_service.archive.retention import expire
from armwise_service.log.base import LogUnavailableError
from armwise_service.repeat import repeat, repeat_in_background
from armwise_service.settings import Settings
from armwise_service.storage import Storage
from armwise_service.worker.refresher import Refresher
from armwise_service.worker.reporter import Reporter

_TEND_SECONDS = 300
_WATCH_SECONDS = 0.25
# In the table `meta`: when a worker last began to tend the archive, in epoch seconds.
_TENDED = "archive-tended"

logger = logging.getLogger(__name__)


def work(settings: Settings, stop: threading.Event) -> None:
    """Run until `stop` is set, then archive what is left."""
    with closing(Storage(settings)) as storage, closing(Reporter(settings)) as reporter:
        storage.prepare(durable=False)
        worker = Worker(storage, Archive(settings.archive_location), stop)
        # What is only out of reach is tried again every round. The wrong archive ends it here.
        with suppress(LogUnavailableError, OSError):
            worker.open_archive()
        storage.start()
        refresher = Refresher(storage, reporter.report)
        repeat_in_background("Refreshing the reports", refresher.tick, _WATCH_SECONDS, stop)
        tending = repeat_in_background("Tending the archive", worker.tend, _TEND_SECONDS / 10, stop)
        logger.info("Archiving to %s", worker.archive.place)
        repeat("Archiving", worker.archive_log, settings.archive_seconds, stop)
        try:
            storage.outbox.drain(storage.log)
            worker.archive_log()
        except (LogUnavailableError, OSError) as error:
            logger.warning("Events are left in the log for the next worker: %s", error)
        tending.join()


class Worker:
    """The jobs that write to the archive."""

    def __init__(self, storage: Storage, archive: Archive, stop: threading.Event) -> None:
        self.archive = archive
        self._storage = storage
        self._stop = stop
        self._archiver = Archiver(storage.log, archive)
        self._opened = False

    def open_archive(self) -> None:
        """Check that the archive is the log's, and give each the definitions that it lacks."""
        definitions = self._storage.definitions
        self.archive.claim(self._storage.log)
        if not self._opened:
            definitions.offer(self.archive.experiments())
            definitions.refresh()
            self._opened = True
        self.archive.store_experiments(definitions.current.values())

    def archive_log(self) -> None:
        """One round of archiving, and more at once while the log is filling fast."""
        self.open_archive()
        while self._archiver.run() >= CHUNK_BYTES // 2 and not self._stop.is_set():
            self.open_archive()

    def tend(self) -> None:
        """Delete what is too old and merge small files, unless another worker just did."""
        log, definitions, now = self._storage.log, self._storage.definitions, time.time()
        last = log.get("meta", _TENDED)
        if not self._opened or (last and abs(now - float(last)) < _TEND_SECONDS):
            return
        if not self.archive.verify(log) or not log.swap(_TENDED, last, str(now).encode()):
            return
        if keep_days := self._storage.settings.keep_days:
            definitions.refresh()
            experiments = definitions.current.values()
            stamps, edited = self._storage.reports.stamps(), last_edited(log)
            settled = [
                e.key
                for e in experiments
                if e.key in stamps and stamps[e.key].is_settled(e.revision, edited)
            ]
            if expire(self.archive.place, experiments, settled, keep_days, datetime.now(UTC)):
                mark_edited(log)
        note_recent_events(log, self.archive)
        sweep(self.archive.place, now)
        compact(self.archive, now, self._stop.is_set)
