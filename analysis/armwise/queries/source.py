"""Where a report's events are, and which of them it needs. This imports no engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from armwise.files.problems import Problems
from armwise.model.definition import Definition
from armwise.model.events import EVENT_TYPES

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.fs

# How far back CUPED looks from a user's exposure.
HISTORY = timedelta(days=14)
# How far a click's clock may be from that of its impression.
CLOCK_SKEW = timedelta(days=1)

# Who a user is, and how they rate, may have been said at any time before.
_FROM_THE_BEGINNING = ("identify", "rating")
# How far back from the start orders and their refunds show how long refunds take.
REFUND_HISTORY = timedelta(days=120)
# These change a result even after the stop.
_UNTIL_THE_REPORT = ("identify", "refund")


@dataclass(frozen=True, kw_only=True)
class EventLog:
    """Events of EVENT_SCHEMA, in any order. One may be there many times."""

    tables: Sequence["pa.Table"] = ()
    # Event type -> the Parquet files that may hold it.
    files: Mapping[str, Sequence[str | Path]] = field(default_factory=dict)
    # None for local paths.
    filesystem: "pyarrow.fs.FileSystem | None" = None
    # The items, as `read_catalogue` gives them.
    catalogue: "pa.Table | None" = None
    # What was left out or assumed, where the events were read from users' own files.
    problems: Problems = field(default_factory=Problems)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What the queries may use. Past the memory limit they spill to the temporary folder."""

    memory_mb: int | None = None
    threads: int | None = None
    temp_dir: Path | None = None


@dataclass(frozen=True)
class Span:
    """The UTC days from `first` to `last`. None leaves an end open."""

    first: date | None = None
    last: date | None = None

    def __contains__(self, day: date) -> bool:
        return (self.first or day) <= day <= (self.last or day)

    @property
    def opens(self) -> datetime | None:
        """Its first moment."""
        return datetime.combine(self.first, time(), UTC) if self.first else None

    @property
    def closes(self) -> datetime | None:
        """The first moment after it."""
        return datetime.combine(self.last + timedelta(days=1), time(), UTC) if self.last else None


def spans_needed(experiment: Definition, as_of: datetime | None) -> dict[str, Span]:
    """For each event type, the days that a report can depend on."""
    first = _day(experiment.start, -HISTORY - CLOCK_SKEW)
    end = min(filter(None, (experiment.stop, as_of)), default=None)
    return {
        kind: Span(
            None if kind in _FROM_THE_BEGINNING else first,
            _day(as_of if kind in _UNTIL_THE_REPORT else end, CLOCK_SKEW),
        )
        for kind in EVENT_TYPES
    }


def spans_read(experiment: Definition, as_of: datetime | None) -> dict[str, Span]:
    """The same with the days that a report uses if they are there: the past of refunds."""
    spans, first = spans_needed(experiment, as_of), _day(experiment.start, -REFUND_HISTORY)
    return spans | {kind: replace(spans[kind], first=first) for kind in ("conversion", "refund")}


def _day(moment: datetime | None, shift: timedelta) -> date | None:
    return None if moment is None else (moment + shift).astimezone(UTC).date()
