"""The primary effect seen in other ways: over time, and under other choices.

Extreme users are limited throughout, as for the verdict.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from armwise.metrics.metric import Metric
from armwise.metrics.quantities import DAY
from armwise.model.experiment import Experiment
from armwise.queries.inventory import Entrants
from armwise.queries.moments import Choice, Groups, Measured
from armwise.queries.scope import ReportScope, micros, moment
from armwise.queries.study import Tallied
from armwise.reporting.by_arm import MetricByArm, read
from armwise.results.report import TimePoint
from armwise.stats import Moments
from armwise.verdict import Rules, Subset
from armwise.verdict.doubts import Doubt
from armwise.verdict.variations import Variation

WEEK = timedelta(days=7)
_MAX_POINTS = 30


def variations(rules: Rules, entrants: Entrants, doubts: Sequence[Doubt]) -> list[Variation]:
    """The other defensible choices of analysis, and those by which the doubts judge again."""
    found = []
    if not (rules.primary.mature_only or rules.holdback):
        half = rules.primary.period / 2
        found.append(Variation(choice="half the window", ages=(timedelta(), half)))
    choice = "without the most active 0.1% of users"
    found.append(Variation(choice=choice, without_users="most active"))
    if entrants.in_two_arms:
        choice = "without users seen in two arms"
        found.append(Variation(choice=choice, without_users="seen in two arms"))
    if rules.start:
        choice = "without users who entered in the first week"
        after = rules.start + WEEK - timedelta.resolution
        found.append(Variation(choice=choice, entered_after=after))
    return found + [variation for doubt in doubts for variation in doubt.variations]


def halves(
    users: Tallied, experiment: Experiment, primary: Metric
) -> tuple[MetricByArm, MetricByArm] | None:
    """The primary metric in each half of the windows that have ended. Retention has none."""
    if primary.period_days is not None:
        return None
    window = timedelta(days=experiment.plan.window_days)
    ended = moment(users.scope.end) - window
    early, late = (
        read(
            experiment,
            primary,
            users.now.measure([primary.name], Subset(entered_by=ended, ages=ages)),
        )
        for ages in ((timedelta(), window / 2), (window / 2, window))
    )
    return early, late


def up_to(users: Tallied, experiment: Experiment, primary: Metric, then: datetime) -> MetricByArm:
    """The primary metric on the users and events before an earlier moment."""
    metric, end = replace(primary, covariate=None), min(micros(then), users.scope.end)
    with users.choose(Choice(users=f"entered < {end}", before=end), [metric]) as chosen:
        return read(experiment, metric, chosen.measure([metric], limited=True, mature_by=end)[0])


def over_time(users: Tallied, whole: MetricByArm, first_entry: datetime) -> list[TimePoint]:
    """The effect among the users who had entered by each midnight, and last among all."""
    metric, points = (
        replace(whole.metric, covariate=None),
        _points(users.scope, micros(first_entry)),
    )
    measure = _quantiles_up_to if metric.statistic == "quantile" else _running_totals
    earlier = [read(whole.experiment, metric, found) for found in measure(users, metric, points)]
    return [
        TimePoint(at=moment(at), users=reading.users, effects=reading.estimates())
        for at, reading in zip([*points, users.scope.end], [*earlier, whole], strict=True)
        if reading.users
    ]


def _running_totals(users: Tallied, metric: Metric, points: Sequence[int]) -> list[Measured]:
    if not points:
        return []
    cases = " ".join(f"WHEN entered < {at} THEN {number}" for number, at in enumerate(points))
    with users.choose() as everyone:
        found = everyone.measure(
            [metric], Groups(f"CASE {cases} END"), limited=True, mature_by=users.scope.end
        )
    totals, so_far = [], dict.fromkeys(users.scope.arms, Moments.empty())
    for number in range(len(points)):
        new = found[number][metric.name]
        so_far = {arm: total + new.get(arm, Moments.empty()) for arm, total in so_far.items()}
        totals.append({metric.name: so_far})
    return totals


def _quantiles_up_to(users: Tallied, metric: Metric, points: Sequence[int]) -> list[Measured]:
    """Quantiles do not add up, so each point is measured by itself."""
    found = []
    for at in points:
        with users.choose(Choice(users=f"entered < {at}")) as chosen:
            found.append(chosen.measure([metric])[0])
    return found


def _points(scope: ReportScope, first_entry: int) -> tuple[int, ...]:
    step = DAY * math.ceil((scope.end - first_entry) / DAY / _MAX_POINTS)
    return tuple(range(first_entry // DAY * DAY + step, scope.end, step))
