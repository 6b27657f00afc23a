"""The revenue of all the people whom a test stands for, from those who took part in it.

It goes by calendar days and not by users' windows: regulars enter once, and go on buying.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Self

from armwise.metrics.catalogue import ORDERS, REVENUE
from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment, Pause
from armwise.queries.scope import FOREVER, micros, moment
from armwise.verdict import Observations, Rules, Subset
from armwise.verdict.observations import Period
from armwise.verdict.schedule import DAY, Calendar

_WEEK, _MOST_WEEKS = 7, 4

ORDERS_SINCE_ENTRY = Metric(
    name="orders since entry", about="", numerator=replace(ORDERS, period="after"), covariate=None
)


@dataclass(frozen=True)
class Stage:
    """From `start` and before `end`, this share of all users could enter."""

    start: datetime
    end: datetime | None
    traffic: float


def stages(experiment: Experiment) -> list[Stage]:
    """Each value that `traffic` has had, within the layer. Times at 0 are left out."""
    low, high = experiment.layer.range if experiment.layer else (0, 1)
    edits = experiment.edits_of("traffic")
    starts = [moment(0), *(at for at, _ in edits)]
    spans = zip(starts, [*edits, (None, experiment.traffic)], strict=True)
    return [Stage(start, end, share * (high - low)) for start, (end, share) in spans if share]


def scaled_revenue(experiment: Experiment) -> Metric:
    """All that a user has spent since entry, times the number of people whom they stand for.

    An order stands for 1 ÷ the highest traffic between its user's entry and its time. That is the
    chance that such a buyer has entered: a raise lets the others in, and a lowering puts nobody
    out. After a drop, the arms that are left get more than their share of the entrants.
    """
    traffic = ", ".join(
        f"CASE WHEN entered < {micros(stage.end) if stage.end else FOREVER} "
        f"AND time >= {micros(stage.start)} THEN {stage.traffic:.17e} ELSE 0 END"
        for stage in stages(experiment)
    )
    dropped = "".join(
        f" - CASE WHEN entered >= {micros(at)} THEN {experiment.shares[arm]:.17e} ELSE 0 END"
        for arm, at in experiment.dropped.items()
    )
    value = f"net * (1{dropped}) / NULLIF(GREATEST(0, {traffic or 0}), 0)"
    spent = replace(REVENUE, value=value, period="after")
    return Metric(name="scaled revenue", about="", numerator=spent, covariate=None)


@dataclass(frozen=True, kw_only=True)
class RecentDays:
    """From `start` and before `end`, less the times in `left_out`."""

    start: datetime
    end: datetime
    left_out: tuple[Period, ...]
    days: float
    # The share of all users that took part at their end.
    traffic: float

    @classmethod
    def of(
        cls, experiment: Experiment, rules: Rules, end: datetime, doubtful: Sequence[Period] = ()
    ) -> Self | None:
        """The last whole weeks before a moment, less pauses and days in doubt. None under a day.

        For a window after the start or a raise of traffic, the orders of earlier visitors are
        missing. So that time is taken only as far as it is needed for one week.
        """
        pauses = (*rules.pauses, *(Pause(*days) for days in doubtful))
        calendar = Calendar(replace(rules, pauses=pauses), end)
        reached = calendar.days_by(end)
        so_far = [stage for stage in stages(experiment) if stage.start < end]
        if reached < 1 or not so_far:
            return None
        raised = [b.start for a, b in pairwise(so_far) if b.traffic > a.traffic]
        steady = reached - calendar.days_by(max(raised, default=calendar.start))
        weeks = min(max((steady - experiment.plan.window_days) // _WEEK, 1), _MOST_WEEKS)
        days = min(_WEEK * weeks, reached)
        return cls(
            start=calendar.moment_of(reached - days),
            end=min(calendar.moment_of(reached), end),
            left_out=tuple((pause.start, pause.end or end) for pause in pauses),
            days=days,
            traffic=so_far[-1].traffic,
        )

    @property
    def subset(self) -> Subset:
        """Everyone who had entered by their end, and their events in these days."""
        outside = ((moment(0), self.start), (self.end, datetime.max.replace(tzinfo=UTC)))
        return Subset(
            entered_by=self.end - timedelta.resolution, without_events_of=outside + self.left_out
        )

    def ages(self, now: datetime) -> range:
        """How many days old their orders are."""
        return range((now - self.end) // DAY, (now - self.start) // DAY + 1)


@dataclass(frozen=True)
class Takings:
    """Some arms' scaled revenue for a day, and its standard error as a share of it."""

    per_day: float
    error: float


def takings(
    observed: Observations, scaled: Metric, days: RecentDays, arms: Collection[str]
) -> Takings | None:
    """With extreme users limited, so that no barcode for a price sets it. None with no revenue."""
    by_arm = observed.measure([scaled.name], days.subset)[scaled.name]
    found = [by_arm[arm] for arm in arms if by_arm[arm].n]
    total = sum(moments.total for moments in found)
    if total <= 0:
        return None
    # How many people come is chance too, so the squares are not taken about the mean.
    squares = sum(one.variance * (one.n - 1) + one.total**2 / one.n for one in found)
    return Takings(total / days.days, math.sqrt(squares) / total)
