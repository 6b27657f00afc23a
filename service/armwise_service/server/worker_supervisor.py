"""The archiving worker as a child of `serve`: restarted if it dies, and never left an orphan."""

import logging
import os
import signal
import subprocess
import sys
import time

from armwise_service.settings import Settings, armwise_command

_LONGEST_DELAY_SECONDS = 30.0
_STOP_SECONDS = 15.0

logger = logging.getLogger(__name__)


class WorkerSupervisor:
    """Keeps one `armwise worker` running."""

    def __init__(self, settings: Settings) -> None:
        self._environment = dict(os.environ) | settings.environment()
        # Nobody writes to this pipe. It closes once the master and all web workers have ended.
        self._lifeline, self._held_end = os.pipe()
        self._process: subprocess.Popen[bytes] | None = None
        self._started, self._delay = -_LONGEST_DELAY_SECONDS, 0.0

    def keep_running(self) -> None:
        """Start the worker unless it runs. One that keeps dying is started ever less often."""
        age = time.monotonic() - self._started
        if self._process is not None:
            if self._process.poll() is None:
                return
            self._process = None
            lasted = age > 2 * _LONGEST_DELAY_SECONDS
            self._delay = 0 if lasted else min(2 * self._delay + 0.5, _LONGEST_DELAY_SECONDS)
            logger.error("The worker has exited, and will be started again")
        if age >= self._delay:
            self._started = time.monotonic()
            self._process = subprocess.Popen(
                armwise_command("supervised-worker"), stdin=self._lifeline, env=self._environment
            )
            logger.info("Started the worker", extra={"worker_pid": self._process.pid})

    def stop(self) -> None:
        """Let the worker archive what is left. To kill it loses nothing either."""
        if self._process is None:
            return
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def exit_with_parent() -> None:
    """In the child: wait for the lifeline to close, then stop."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)
