"""The worker's side of the process that makes reports."""

import os
import shutil
import subprocess
import tempfile
import threading
import time

import msgspec

from armwise_service.log.report_status import Cause
from armwise_service.settings import Settings, armwise_command

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# A cause, and a message that says what to do.
Problem = tuple[Cause, str]
KILLED: Problem = (
    "killed",
    "the process that makes reports was ended: if memory ran out, give the worker more",
)


class ReportBatch(msgspec.Struct, frozen=True):
    """Work that shares one snapshot."""

    # The experiments to report on, in order, with their revisions.
    reports: dict[str, int] = {}
    # The stopped experiments to check for changes to their people's events.
    check: list[str] = []
    # When it was asked for, in epoch seconds. Every event logged by then is in its snapshot.
    asked: float = 0
    # After this long no further report is begun. The first always is.
    seconds: float = 0
    # Instead of all that: remove from the cache what has been erased.
    clean_cache: bool = False
    # The id of the worker that asks.
    worker: str = ""


class BatchOutcome(msgspec.Struct, frozen=True):
    """What the reports and the check cost, and any failure that was not one report's own."""

    cpu_seconds: float = 0
    check_cpu_seconds: float = 0
    failure: Problem | None = None


class Reporter:
    """Starts the process when it is first needed, and again if it has died."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process: subprocess.Popen[str] | None = None
        self._scratch = ""
        self._closed = False
        self._lock = threading.Lock()

    def work(self, batch: ReportBatch) -> BatchOutcome:
        """Have a batch carried out, and wait for that."""
        began = time.monotonic()
        with self._lock:
            if self._closed:
                return BatchOutcome()
            if self._process is None or self._process.poll() is not None:
                self._end()
                self._process = self._start()
            requests, answers = self._process.stdin, self._process.stdout
            assert requests
            assert answers
            print(msgspec.json.encode(batch).decode(), file=requests, flush=True)
        if answer := answers.readline():
            return msgspec.json.decode(answer, type=BatchOutcome)
        return BatchOutcome(time.monotonic() - began, failure=None if self._closed else KILLED)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._end()

    def _start(self) -> subprocess.Popen[str]:
        self._scratch = tempfile.mkdtemp(prefix="armwise-reports-")
        return subprocess.Popen(
            armwise_command("reporter", self._scratch),
            env=os.environ | self._settings.environment() | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # Ctrl-C is for the worker, which then ends this process.
            process_group=0,
        )

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            shutil.rmtree(self._scratch, ignore_errors=True)
