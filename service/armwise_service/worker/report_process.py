"""The process that makes reports: at low priority, on one thread, in bounded memory.

It reads a ReportBatch on each line, answers with a BatchOutcome, and ends when its input does.
"""

import os
import queue
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from armwise_service.settings import Settings
from armwise_service.telemetry.logs import configure_logging
from armwise_service.worker.reporter import ReportBatch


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
    # These take seconds to import, and a worker that goes meanwhile must still end this process.
    from armwise_service.archive.archive import Archive
    from armwise_service.worker.report_batch import carry_out

    archive = Archive.of(settings)
    while True:
        batch = msgspec.json.decode(requests.get(), type=ReportBatch)
        outcome = carry_out(settings, archive, batch, scratch)
        print(msgspec.json.encode(outcome).decode(), file=answers, flush=True)


def _listen(requests: queue.SimpleQueue[str], scratch: Path) -> None:
    for line in sys.stdin:
        requests.put(line)
    # The worker is gone: stop, even in the middle of a query.
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
