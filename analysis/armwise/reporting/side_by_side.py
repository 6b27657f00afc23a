"""The control and one arm over the same time: for a dropped arm, and for a holdback's periods."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.queries.scope import moment
from armwise.queries.study import Tallied
from armwise.reporting.metric_rows import value_of
from armwise.results.effects import Estimate
from armwise.results.report import DroppedArm, Holdback, HoldbackPeriod, SideBySide
from armwise.stats import summarise
from armwise.verdict import Criterion, Observations, Rules, Snapshot, Subset
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.schedule import midnight

# A holdback that has run for longer is shown by month.
_MOST_WEEKS = 16


def dropped_arms(
    users: Tallied, experiment: Experiment, rules: Rules, metrics: Sequence[Metric]
) -> dict[str, DroppedArm]:
    """Each arm against the control's users and events up to its drop. Give no metric if blind."""
    found = {}
    for drop in experiment.drops:
        then = users.known_at(drop.at - timedelta.resolution, experiment.plan)
        compared: dict[str, SideBySide] = {}
        for metric in metrics:
            period = timedelta(days=metric.period_days or 0)
            mature = Subset(entered_by=then.at - period) if period else Subset()
            compared |= _compare(experiment, rules, then, [metric], mature, drop.arm)
        found[drop.arm] = DroppedArm(at=drop.at, cause=drop.cause, metrics=compared)
    return found


def holdback(
    users: Tallied, experiment: Experiment, rules: Rules, metrics: Sequence[Metric], first: datetime
) -> Holdback:
    """From the first entry on. Retention goes by a user's own days, so no period has it."""
    [arm], last = rules.treatments, moment(users.scope.end)
    dated = [metric for metric in metrics if metric.period_days is None]

    def period(start: datetime, end: datetime) -> HoldbackPeriod:
        outside = tuple((a, b) for a, b in ((first, start), (end, last)) if a < b)
        subset = Subset(entered_by=end - timedelta.resolution, without_events_of=outside)
        compared = _compare(experiment, rules, users.now, dated, subset, arm)
        entered, revenue = users.now.users(subset), compared.get("revenue")
        gain = revenue.effect if revenue else Estimate()
        return HoldbackPeriod(
            start=start,
            end=end,
            users=sum(entered.values()),
            metrics=compared,
            revenue_gained=None if gain.diff is None else gain.diff * entered[arm],
            revenue_gained_ci=gain.diff_ci
            and (gain.diff_ci[0] * entered[arm], gain.diff_ci[1] * entered[arm]),
        )

    borders = [first, *_calendar_borders(first, last), last]
    return Holdback(total=period(first, last), periods=[period(*p) for p in pairwise(borders)])


def _calendar_borders(first: datetime, last: datetime) -> Iterator[datetime]:
    """The Mondays between two moments or, if they are many, the firsts of the months."""
    by_week = last - first <= timedelta(weeks=_MOST_WEEKS)
    for ahead in range(1, (last.date() - first.date()).days + 1):
        day = first.date() + timedelta(days=ahead)
        if (day.weekday() == 0 if by_week else day.day == 1) and midnight(day) < last:
            yield midnight(day)


def _compare(
    experiment: Experiment,
    rules: Rules,
    observed: Observations,
    metrics: Sequence[Metric],
    subset: Subset,
    arm: str,
) -> dict[str, SideBySide]:
    seen = Snapshot(observed.at, {}, observed.measure([m.name for m in metrics], subset))
    compared = {}
    for name in (metric.name for metric in metrics):
        as_primary = replace(rules, primary=Criterion.of(experiment.plan, name))
        found = primary_evidence(as_primary, seen, arm).despite_skew
        compared[name] = SideBySide(
            control=value_of(seen.moments(name, rules.control)),
            arm=value_of(seen.moments(name, arm)),
            effect=summarise(found, rules.alpha) if found else Estimate(),
        )
    return compared
