"""Breakdowns and users' rows, made by a child process so that no assignment waits for them."""

import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import gevent

from armwise.reporting.question import Asked
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.transfers import Transfers

_WAIT_SECONDS = 60


class Questions(Transfers):
    """One at a time among the web workers that share the folder. The others wait their turn."""

    def report(self, key: str, asked: Asked) -> bytes:
        """The JSON of a report that is made now."""
        with self._turn() as lock:
            return b"".join(self._output(["report", key, "--json", *_options(asked)], lock))

    def users(self, key: str, asked: Asked, format: str) -> Generator[bytes]:
        """One row for each user, piece by piece. A failure before the first is raised here."""
        pieces = self._export(["export", f"--users={key}", f"--format={format}", *_options(asked)])
        next(pieces)
        return pieces

    @contextmanager
    def _turn(self) -> Iterator[IO[str]]:
        deadline = time.monotonic() + _WAIT_SECONDS
        with ExitStack() as held:
            while True:
                try:
                    lock = held.enter_context(super()._turn())
                    break
                except RefusalError:
                    if time.monotonic() > deadline:
                        raise RefusalError(
                            429, "other breakdowns are being made: try again in a minute"
                        ) from None
                    gevent.sleep(0.1)
            yield lock


def _options(asked: Asked) -> list[str]:
    return [*(f"--by={by}" for by in asked.by), *(f"--metric={name}" for name in asked.metrics)]
