"""The report's table of metrics: by arm, blind, or for interleaving."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from armwise.metrics.catalogue import retention, retention_days
from armwise.model.experiment import Experiment
from armwise.reporting.by_arm import MetricByArm
from armwise.reporting.metric_rows import described, metric_results, value_of
from armwise.results.report import MetricResult, RetentionPoint, Value
from armwise.stats import Moments, corrected, pool

# Their moments are of folds of users, and so their `n` says nothing to a reader.
VARIETY = ("coverage", "gini")


def open_table(
    experiment: Experiment, readings: Sequence[MetricByArm], slate_users: Mapping[str, int]
) -> dict[str, MetricResult]:
    """Every metric by arm. `slate_users` counts each arm's users who were shown a slate."""
    if experiment.design == "interleave":
        return _preferences(experiment, readings)
    plan = experiment.plan
    results = metric_results(
        [reading.metric for reading in readings],
        {reading.metric.name: reading.arms for reading in readings},
        control=experiment.control,
        primary=plan.primary,
        guardrails=plan.guardrails,
        alpha=plan.alpha,
        reasons={reading.metric.name: reading.reasons for reading in readings},
    )
    for name in (r.metric.name for r in readings if r.metric.statistic in VARIETY):
        values = (results[name].arms or {}).items()
        arms = {arm: replace(value, n=slate_users.get(arm, 0)) for arm, value in values}
        results[name] = replace(results[name], arms=arms)
    return results


def blind_table(
    experiment: Experiment,
    readings: Sequence[MetricByArm],
    together: Mapping[str, Moments],
    slate_users: Mapping[str, int],
) -> dict[str, MetricResult]:
    """Every metric over all arms at once. `together` has those whose moments cannot be pooled."""
    primary = experiment.plan.primary_for(experiment.design)
    # Corrected among themselves, or their adjusted p would tell of the hidden ones.
    latencies = [r for r in readings if r.metric.unit == "ms" and r.metric.name != primary]
    shown = open_table(experiment, latencies, slate_users)
    results = {}
    for reading in readings:
        metric = reading.metric
        moments = together.get(metric.name) or pool(reading.arms.values())
        value = value_of(moments, next(iter(reading.reasons.values()), None))
        if experiment.design == "interleave":
            value = Value(n=moments.n, mean=None, reason="a preference is itself the outcome")
        elif metric.statistic in VARIETY:
            value = replace(value, n=sum(slate_users.values()))
        hidden = described(metric, primary, experiment.plan.guardrails)
        results[metric.name] = replace(shown.get(metric.name, hidden), pooled=value)
    return results


def _preferences(
    experiment: Experiment, readings: Sequence[MetricByArm]
) -> dict[str, MetricResult]:
    primary = experiment.plan.primary_for(experiment.design)
    effects = corrected({reading.metric.name: reading.effects() for reading in readings}, primary)
    results = {}
    for reading in readings:
        [scores] = reading.arms.values()
        arms = {
            arm.name: _share_preferring(scores, -1 if arm.name == experiment.control else 1)
            for arm in experiment.arms
        }
        name = reading.metric.name
        results[name] = described(reading.metric, primary, (), arms=arms, effects=effects[name])
    return results


def _share_preferring(scores: Moments, side: int) -> Value:
    if scores.value is None:
        return Value(n=0, mean=None, reason="nobody has chosen between the arms' items yet")
    # A score is 1, 0 or -1, so its squares add up to the users who had a preference.
    decided = scores.variance * (scores.n - 1) + scores.n * scores.value**2
    return Value(n=scores.n, mean=round((decided + side * scores.total) / 2) / scores.n)


def retention_curve(results: Mapping[str, MetricResult]) -> list[RetentionPoint]:
    """The retention metrics in order of time, as far as any user is mature."""
    points: list[RetentionPoint] = []
    while (result := results.get(retention(len(points)).name)) and result.arms:
        if not any(value.n for value in result.arms.values()):
            break
        first, end = retention_days(len(points))
        points.append(RetentionPoint(first_day=first, end_day=end, arms=result.arms))
    return points
