"""Keeps readers from seeing half of an import, whose files appear one by one.

A look that was taken on half of a history would stay on record.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec

from armwise_service.log.base import KeyValueStore, LogUnavailableError

T = TypeVar("T")

# In the table `meta`: for each import, until when readers wait for it, in epoch seconds.
_NAME = "imports"
# An import that is killed holds readers up for this long.
_LEASE_SECONDS = 30
_POLL_SECONDS = 0.1


@contextmanager
def publishing(log: KeyValueStore) -> Iterator[None]:
    """Hold off readers while an import gives its files their names."""
    token, done = secrets.token_hex(8), threading.Event()

    def renew() -> None:
        while not done.wait(_LEASE_SECONDS / 10):
            with suppress(LogUnavailableError):
                _hold(log, token, time.time() + _LEASE_SECONDS)

    _hold(log, token, time.time() + _LEASE_SECONDS)
    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        done.set()
        renewing.join()
        _hold(log, token, 0)


def between_imports(logs: Sequence[KeyValueStore], read: Callable[[], T]) -> T:
    """What `read` gives at a time when no import is being published."""
    while True:
        before = [log.get("meta", _NAME) for log in logs]
        if not any(map(_under_way, before)):
            found = read()
            if before == [log.get("meta", _NAME) for log in logs]:
                return found
        time.sleep(_POLL_SECONDS)


def _hold(log: KeyValueStore, token: str, until: float) -> None:
    while True:
        stored = log.get("meta", _NAME)
        # A finished import stays until the next one, so that a reader who missed it can tell.
        if log.swap(_NAME, stored, msgspec.json.encode(_under_way(stored) | {token: until})):
            return


def _under_way(stored: bytes | None) -> dict[str, float]:
    holds = msgspec.json.decode(stored or b"{}", type=dict[str, float])
    return {token: until for token, until in holds.items() if until > time.time()}
