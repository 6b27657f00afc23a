"""What `/v1/events` refused: the latest reasons, and how many events in each period."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

import msgspec
from msgspec.structs import replace

from armwise.model.experiment import Experiment
from armwise_service.log.base import KeyValueStore

MAX_REASONS = 30
MAX_PERIODS = 1000
# In the table `meta`.
_NAME = "rejections"


class Reason(msgspec.Struct, frozen=True):
    """One fault, however often it came. It names no user."""

    # The events' type, or None where a whole body was refused.
    type: str | None
    error: str
    count: int
    last: datetime


class Rejected(msgspec.Struct, frozen=True):
    """`reasons` has the latest first. `periods` counts events by when their period began."""

    reasons: list[Reason] = []
    periods: dict[datetime, int] = {}

    def plus(self, other: "Rejected") -> "Rejected":
        """Both together, within the bounds."""
        reasons: dict[tuple[str | None, str], Reason] = {}
        for one in sorted([*self.reasons, *other.reasons], key=lambda r: r.last, reverse=True):
            later = reasons.get((one.type, one.error))
            summed = replace(later, count=later.count + one.count) if later else one
            reasons[one.type, one.error] = summed
        periods = sorted((Counter(self.periods) + Counter(other.periods)).items())
        return Rejected(list(reasons.values())[:MAX_REASONS], dict(periods[-MAX_PERIODS:]))

    def between(self, start: datetime, end: datetime) -> int:
        """The events rejected in the periods that began from one moment up to another."""
        return sum(n for began, n in self.periods.items() if start <= began < end)


def _period_of(now: datetime, experiments: Iterable[Experiment]) -> datetime:
    """A period begins at each UTC midnight, start and stop, so none straddles a start or stop."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    cuts = (at for one in experiments for at in (one.start, one.stop) if at and at <= now)
    return max([midnight, *cuts])


def read_rejected(log: KeyValueStore) -> Rejected:
    """What every process has flushed so far."""
    return _decoded(log.get("meta", _NAME))


def forget_reasons(log: KeyValueStore, ids: Collection[str]) -> None:
    """Drop the reasons that quote one of these ids, as a misplaced one may be."""
    while True:
        stored = log.get("meta", _NAME)
        old = _decoded(stored)
        kept = [one for one in old.reasons if not any(id in one.error for id in ids)]
        new = replace(old, reasons=kept)
        if new == old or log.swap(_NAME, stored, msgspec.json.encode(new)):
            return


class Rejections:
    """Gathers a process's rejections in memory, so that no request waits for this record."""

    def __init__(self, log: KeyValueStore) -> None:
        self._log = log
        self._pending = Rejected()

    def note_events(
        self,
        faults: Iterable[tuple[str, str]],
        now: datetime,
        experiments: Iterable[Experiment] = (),
    ) -> None:
        """Note each rejected event's type and error."""
        if counts := Counter(faults):
            reasons = [Reason(type, error, n, now) for (type, error), n in counts.items()]
            self._add(Rejected(reasons, {_period_of(now, experiments): counts.total()}))

    def note_body(self, error: str, now: datetime) -> None:
        """Note a body that could not be split into events, so that their number is unknown."""
        self._add(Rejected([Reason(None, error, 1, now)]))

    def flush(self) -> None:
        """Add what was noted to the shared record. If that fails it waits for the next flush."""
        sending, self._pending = self._pending, Rejected()
        try:
            while sending.reasons:
                stored = self._log.get("meta", _NAME)
                if self._log.swap(
                    _NAME, stored, msgspec.json.encode(_decoded(stored).plus(sending))
                ):
                    return
        except Exception:
            self._add(sending)
            raise

    def _add(self, more: Rejected) -> None:
        self._pending = self._pending.plus(more)


def _decoded(stored: bytes | None) -> Rejected:
    return msgspec.json.decode(stored, type=Rejected) if stored else Rejected()
