"""Gunicorn's gevent worker, made to keep connections long and yet to shut down promptly."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager

import gevent
import msgspec
from gunicorn import util
from gunicorn.workers.ggevent import GeventWorker

# At shutdown, a connection that has been quiet this long has no request on its way.
_IDLE_SECONDS = 0.25


class WebWorker(GeventWorker):  # type: ignore[misc]
    """One process that answers requests. The master gives it a `slot` before the fork."""

    slot: int

    def init_process(self) -> None:
        """Patch the process, load the application and serve."""
        # Until gunicorn sets its handlers, those of the master would swallow a stop.
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
            signal.signal(stop, self.handle_exit)
        self._waiting: dict[gevent.Greenlet, tuple[float, gevent.Timeout]] = {}
        # Gunicorn has no setting for the form of the errors that it answers by itself.
        util.write_error = _write_problem
        super().init_process()

    @contextmanager
    def timeout_ctx(self) -> Iterator[None]:
        """Bound the wait for a request's headers: briefly for a connection's first."""
        connection = gevent.getcurrent()
        known = getattr(connection, "has_asked", False)
        connection.has_asked = True
        seconds = self.cfg.keepalive if known else self.app.options.client_seconds
        with gevent.Timeout(seconds, False) as timeout:
            self._waiting[connection] = (time.monotonic(), timeout)
            try:
                yield
            finally:
                del self._waiting[connection]

    def notify(self) -> None:
        """Once a second: drain if the master is gone, and while draining close idle connections."""
        self.tmp.notify()
        if self.ppid != os.getppid():
            self.handle_exit(None, None)
        if not self.alive:
            gevent.spawn(self._close_idle)

    def _close_idle(self) -> None:
        for connection in list(self._waiting):
            since, timeout = self._waiting.get(connection, (time.monotonic(), None))
            if time.monotonic() - since > _IDLE_SECONDS:
                connection.kill(timeout, block=False)


def _write_problem(client: socket.socket, status: int, reason: str, message: str) -> None:
    from armwise_service.web.error_replies import PROBLEM_JSON, RefusalError

    problem = RefusalError(status, message or reason).problem
    body = msgspec.json.encode(problem)
    head = (
        f"HTTP/1.1 {status} {problem.title}\r\nConnection: close\r\n"
        f"Content-Type: {PROBLEM_JSON}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    util.write_nonblock(client, head.encode() + body)
