"""An experiment at a moment, in the terms of its SQL: times as microseconds, arms as numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from armwise.metrics.metric import Metric
from armwise.metrics.quantities import DAY, sql_text
from armwise.model.definition import NO_WINDOW
from armwise.model.experiment import Experiment
from armwise.model.plan import Plan

# Later than any event, and far from overflowing.
FOREVER = 2**60

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def micros(value: datetime | timedelta) -> int:
    """A moment or a length of time as the SQL has it."""
    return (value - _EPOCH if isinstance(value, datetime) else value) // _MICROSECOND


def moment(value: int) -> datetime:
    """The moment that a time in the SQL stands for."""
    return _EPOCH + value * _MICROSECOND


class Forced(NamedTuple):
    """A user whom `overrides` named from one moment, and before another."""

    user: str
    since: int
    ends: int


def _forced(experiment: Experiment) -> tuple[Forced, ...]:
    """Who was forced when. Someone who had entered before that stays in the results."""
    versions: list[tuple[Collection[str], int]] = [
        (users or (), micros(at)) for at, users in experiment.edits_of("overrides")
    ]
    spans, since, begins = [], dict[str, int](), 0
    for users, ends in (*versions, (experiment.overrides, FOREVER)):
        spans += [Forced(user, at, begins) for user, at in since.items() if user not in users]
        since, begins = {user: since.get(user, begins) for user in users}, ends
    return (*spans, *(Forced(user, at, FOREVER) for user, at in since.items()))


@dataclass(frozen=True, kw_only=True)
class ReportScope:
    """Who can enter, and which of their events count."""

    plan: Plan
    as_of: int
    # With no key, a user enters at their first event and every list counts as the experiment's.
    key: str | None = None
    arms: tuple[str, ...] = ("all",)
    control: str = "all"
    paired: bool = False
    start: int = 0
    stop: int = FOREVER
    forced: tuple[Forced, ...] = ()
    # A definition with no history does not say since when its users have been forced.
    forced_undated: bool = False
    # Each dropped arm's number, with the moment of its drop.
    drops: tuple[tuple[int, int], ...] = ()
    # For a holdback: its placements.
    holds_back: tuple[str, ...] = ()

    @classmethod
    def of(cls, experiment: Experiment, as_of: datetime) -> Self:
        """The scope of an experiment's report."""
        arms = tuple(arm.name for arm in experiment.arms)
        return cls(
            plan=experiment.plan,
            as_of=micros(as_of),
            key=experiment.key,
            arms=arms,
            control=experiment.control,
            paired=experiment.design == "interleave",
            start=micros(experiment.start) if experiment.start else 0,
            stop=micros(experiment.stop) if experiment.stop else FOREVER,
            forced=_forced(experiment),
            forced_undated=not experiment.history,
            drops=tuple((arms.index(drop.arm), micros(drop.at)) for drop in experiment.drops),
            holds_back=tuple(experiment.placements) if experiment.design == "holdback" else (),
        )

    @property
    def end(self) -> int:
        """Where every window is cut."""
        return min(self.as_of, self.stop)

    @property
    def window(self) -> int:
        """The length of a user's window."""
        return micros(NO_WINDOW if self.holds_back else timedelta(days=self.plan.window_days))

    @property
    def own_window_of_money(self) -> int:
        """The longest window that a judged metric of money has in place of the plan's, or 0."""
        own = (self.plan.metric(name) for name in self.plan.judged if name in self.plan.metrics)
        return max((self.period(m) for m in own if m.period_days and m.unit == "money"), default=0)

    @property
    def treatment(self) -> str:
        """Of two arms, the one that is not the control."""
        return next((arm for arm in self.arms if arm != self.control), self.control)

    def period(self, metric: Metric) -> int:
        """From a user's exposure until they are mature for a metric."""
        return self.window if metric.period_days is None else round(metric.period_days * DAY)

    def ours(self, column: str) -> str:
        """SQL for whether a column names this experiment."""
        return "TRUE" if self.key is None else f"COALESCE({column} = {sql_text(self.key)}, FALSE)"

    def our_list(self, table: str = "") -> str:
        """SQL for whether an impression is this experiment's: for a holdback, by its placement."""
        prefix = table and f"{table}."
        if not self.holds_back:
            return self.ours(f"{prefix}experiment")
        names = ", ".join(map(sql_text, self.holds_back))
        return f"COALESCE({prefix}placement IN ({names}), FALSE)"
