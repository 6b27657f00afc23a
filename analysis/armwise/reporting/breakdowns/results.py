"""From the moments of each part to the report's `breakdowns`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.queries.moments import Measured
from armwise.reporting.breakdowns.cuts import SEEN, Cut
from armwise.reporting.by_arm import MetricByArm, read
from armwise.reporting.metric_rows import described, value_of
from armwise.reporting.table import open_table
from armwise.results.report import Breakdown, MetricResult, Value
from armwise.stats import pool
from armwise.stats.corrections import correct_together

_LOPSIDED = 2
_WOULD_SHOW_AN_ARM = "hidden while the test is blind, as it could show one arm's outcome"


@dataclass(frozen=True)
class MeasuredCut:
    """Some metrics in each part of a cut."""

    cut: Cut
    metrics: Sequence[Metric]
    parts: Mapping[str, Measured]


def open_breakdowns(experiment: Experiment, cuts: Sequence[MeasuredCut]) -> dict[str, Breakdown]:
    """Each metric's p is corrected by Holm's method, over all parts of all cuts and all arms."""
    found: dict[str, Breakdown] = {one.cut.by: {} for one in cuts}
    for cut, value, part, reading in _readings(experiment, cuts):
        name = reading.metric.name
        result = open_table(experiment, [reading], {})[name]
        if cut.describes(reading.metric, part):
            result = replace(result, role="describes")
        found[cut.by].setdefault(value, {})[name] = result
    every = [results for breakdown in found.values() for results in breakdown.values()]
    for name in {name for results in every for name in results}:
        correct_together([results[name].effects or {} for results in every if name in results])
    return found


def blind_breakdowns(
    experiment: Experiment, cuts: Sequence[MeasuredCut], entered: Mapping[str, int]
) -> dict[str, Breakdown]:
    """Values over all arms together, but none for a part that could stand for an arm."""
    found: dict[str, Breakdown] = {one.cut.by: {} for one in cuts}
    for cut, value, part, reading in _readings(experiment, cuts):
        # Asked with no data, so that what is hidden does not itself tell of a slight effect.
        hidden = cut.describes(reading.metric, {}) or _is_mostly_of_one_arm(part, reading, entered)
        found[cut.by].setdefault(value, {})[reading.metric.name] = _pooled(reading, hidden=hidden)
    return found


def _readings(
    experiment: Experiment, cuts: Sequence[MeasuredCut]
) -> Iterator[tuple[Cut, str, Measured, MetricByArm]]:
    for one in cuts:
        for value, part in one.parts.items():
            yield from (
                (one.cut, value, part, read(experiment, metric, part)) for metric in one.metrics
            )


def _is_mostly_of_one_arm(part: Measured, reading: MetricByArm, entered: Mapping[str, int]) -> bool:
    """As where the app names each arm's placement apart, or sends the arm as an attribute."""
    if SEEN in part:
        shares = [moments.value or 0 for moments in part[SEEN].values()]
    else:
        shares = [
            m.n / entered[arm]
            for arm, m in reading.arms.items()
            if entered[arm] and arm not in reading.reasons
        ]
    return len(shares) < 2 or max(shares) > _LOPSIDED * min(shares)


def _pooled(reading: MetricByArm, *, hidden: bool) -> MetricResult:
    experiment, metric = reading.experiment, reading.metric
    if hidden or experiment.design == "interleave" or metric.statistic != "ratio":
        value = Value(n=0, mean=None, reason=_WOULD_SHOW_AN_ARM)
    else:
        value = value_of(pool(reading.arms.values()))
    primary = experiment.plan.primary_for(experiment.design)
    return described(metric, primary, experiment.plan.guardrails, pooled=value)
