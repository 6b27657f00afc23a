"""Where the report looks by itself: for a part that moves against the whole, or an interaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from armwise.reporting.breakdowns.cuts import Kind
from armwise.reporting.by_arm import MetricByArm
from armwise.results.report import Finding
from armwise.stats import Contrast, Moments, contrast, holm, summarise
from armwise.stats.contrasts import FEW_USERS, widened_for_null
from armwise.stats.heterogeneity import combined, p_of_same_effect

# False alarms are to stay under 5% a report, and far in the tails the tests are only approximate.
LEVEL = 0.04


@dataclass(frozen=True)
class Searched:
    """One metric in each part of a cut, and in the whole."""

    kind: Kind
    by: str
    parts: Mapping[str, MetricByArm]
    whole: MetricByArm


def findings(searched: Iterable[Searched], arms: Sequence[str]) -> list[Finding]:
    """Those that stand after Holm's correction over all that was looked at, the clearest first."""
    candidates = [found for one in searched for arm in arms for found in _candidates(one, arm)]
    adjusted = holm([one.p_adjusted for one in candidates])
    found = [
        replace(one, p_adjusted=p)
        for one, p in zip(candidates, adjusted, strict=True)
        if p is not None and p < LEVEL
    ]
    return sorted(found, key=lambda one: one.p_adjusted)


def _candidates(searched: Searched, arm: str) -> Iterator[Finding]:
    """Every part that can be tested, with its p not yet corrected."""
    metric, alpha = searched.whole.metric, searched.whole.experiment.plan.alpha
    contrasts = {value: _contrast(part, arm) for value, part in searched.parts.items()}
    tested = {value: found for value, found in contrasts.items() if found}
    whole = _contrast(searched.whole, arm)
    if whole is None or len(tested) < 2:
        return
    sizes = {value: _size(searched.parts[value], arm) for value in tested}
    # Of two arms of another test, each is the other's rest.
    values = list(tested)[1:] if searched.kind == "interaction" and len(tested) == 2 else tested
    for value in values:
        own, others = tested[value], [other for other in tested if other != value]
        weights = [sizes[other] for other in others]
        p = p_of_same_effect(
            own.cautious(), combined([tested[o].cautious() for o in others], weights)
        )
        if searched.kind == "interaction":
            elsewhere = combined([tested[other] for other in others], weights)
        else:
            follows_the_whole = own.diff * whole.diff > 0 and whole.p < alpha
            p, elsewhere = 1.0 if follows_the_whole else max(p, own.p), whole
        yield Finding(
            kind=searched.kind,
            by=searched.by,
            value=value,
            metric=metric.name,
            arm=arm,
            effect=summarise(own, alpha),
            elsewhere=summarise(elsewhere, alpha),
            p_adjusted=p,
        )


def _contrast(reading: MetricByArm, arm: str) -> Contrast | None:
    control, treated = reading.arms[reading.experiment.control], reading.arms[arm]
    found = contrast(control, treated, share=reading.metric.binary)
    # All users count in a placement, however few of them were shown it or clicked there.
    behind = (
        _users_behind(control, 1),
        _users_behind(treated, 1),
        _users_behind(control + treated, 0),
    )
    if found is None or found.rests_on_a_constant or min(behind) < FEW_USERS:
        return None
    return widened_for_null(found, control, treated)


def _users_behind(moments: Moments, variable: int) -> float:
    """Kish's count: how many users of equal weight the sum of numerators, or denominators, is."""
    mean, spread = moments.means[variable], moments.squares[variable, variable]
    return (
        float(moments.n**2 * mean**2 / (spread + moments.n * mean**2)) if moments.n and mean else 0
    )


def _size(reading: MetricByArm, arm: str) -> float:
    """The sum of the metric's denominators."""
    both = reading.arms[reading.experiment.control] + reading.arms[arm]
    return abs(both.n * float(both.means[1]))
