"""The process that makes reports: at low priority, on one thread, in bounded memory.

It reads lines of keys, answers each line with an Outcome, and ends when its input does.
"""

import logging
import os
import queue
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from armwise.errors import InputError
from armwise_service.archive.archive import Archive
from armwise_service.archive.last_reports import LastReports
from armwise_service.archive.snapshot import snapshot
from armwise_service.log.base import LogUnavailableError
from armwise_service.log.reports import StoredReport
from armwise_service.settings import Settings
from armwise_service.storage import Storage
from armwise_service.telemetry.logs import configure_logging
from armwise_service.worker.reporter import Outcome

_EXPECTED = (InputError, LogUnavailableError, OSError)

logger = logging.getLogger(__name__)


def refresh(settings: Settings, archive: Archive, keys: Sequence[str]) -> bool:
    """Make and store these reports. One that fails does not keep the others from being made."""
    from armwise.queries.source import Limits
    from armwise_service.archive.reporting import make_report

    limits, failed = Limits(memory_mb=settings.report_memory_mb, threads=1), set[str]()
    with closing(Storage(settings)) as storage:
        archive.claim(storage.log)
        last_reports = LastReports(storage.log, archive)
        for key in keys:
            with _noting_failure(key, failed):
                last_reports.restore(key)
        # An experiment whose events have expired keeps the report that it has.
        with snapshot(settings, keys, skip_expired=True, archive=archive) as taken:
            for experiment in taken.experiments:
                with _noting_failure(experiment.key, failed):
                    made = make_report(taken, experiment, limits=limits)
                    # A verdict that was served must stand, so it is on record first.
                    if made.unrecorded:
                        raise InputError(made.unrecorded)
                    # The archive must never have a report of a later revision than its definition.
                    archive.store_experiments([experiment])
                    stored = StoredReport.of(made.report, experiment.revision)
                    last_reports.store(experiment.key, stored)
    return not failed


@contextmanager
def _noting_failure(key: str, failed: set[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        unexpected = not isinstance(error, _EXPECTED)
        logger.error("The report of %s could not be made: %s", key, error, exc_info=unexpected)
        failed.add(key)


def answer_requests(settings: Settings, scratch: Path) -> None:
    """The whole life of the process."""
    # A tenth of a busy core. At the lowest priority, reports would stand still under load.
    os.nice(10)
    # Where memory runs out, Linux is to end this process before any other of the service.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    tempfile.tempdir = str(scratch)
    answers, sys.stdout = sys.stdout, sys.stderr
    configure_logging()

    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, scratch), daemon=True).start()
    archive = Archive(settings.archive_location)
    while True:
        keys, began = requests.get().split(), time.process_time()
        try:
            succeeded = refresh(settings, archive, keys)
        except _EXPECTED as error:
            logger.error("The reports could not be refreshed: %s", error)
            succeeded = False
        outcome = Outcome(succeeded, time.process_time() - began)
        print(msgspec.json.encode(outcome).decode(), file=answers, flush=True)


def _listen(requests: queue.SimpleQueue[str], scratch: Path) -> None:
    for line in sys.stdin:
        requests.put(line)
    # The worker is gone: stop, even in the middle of a query.
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
