"""How the web workers of one `serve` tell each other that a definition changed."""

import mmap
import time
from collections.abc import Callable

MAX_SLOTS = 1024
_POLL_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 1.0
_VACANT = 0


class ReloadSignal:
    """Shared memory, made before the fork: when the last edit was, and when each slot last read.

    The admin's request does the waiting, so that its next one sees the edit on any worker and no
    app's request ever waits for the log.
    """

    def __init__(self) -> None:
        times = memoryview(mmap.mmap(-1, 8 * (1 + MAX_SLOTS))).cast("q")
        self._edited, self._read = times[:1], times[1:]

    def announce(self) -> None:
        """Tell of an edit, and wait a moment until every worker has read it."""
        edited = self._edited[0] = time.monotonic_ns()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while time.monotonic() < deadline and any(_VACANT < at < edited for at in self._read):
            time.sleep(_POLL_SECONDS / 4)

    def follow(self, slot: int, read: Callable[[], None]) -> None:
        """Call `read` now and after each announcement, for as long as the process lives."""
        self._read[slot] = _VACANT + 1
        known = None
        while True:
            if known != self._edited[0]:
                known, began = self._edited[0], time.monotonic_ns()
                read()
                self._read[slot] = began
            time.sleep(_POLL_SECONDS)

    def vacate(self, slot: int) -> None:
        """Stop waiting for a worker that has gone."""
        self._read[slot] = _VACANT
