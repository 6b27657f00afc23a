"""Where the report looks by itself: for a part that moves against the whole, or an interaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from armwise.reporting.breakdowns.cuts import Kind
from armwise.reporting.by_arm import MetricByArm
from armwise.results.report import Finding
from armwise.stats import Contrast, Moments, contrast, contrast_with_zero, holm, summarise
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
    compared = {value: _compare(part, arm) for value, part in searched.parts.items()}
    tested = {value: found for value, found in compared.items() if found}
    whole = _compare(searched.whole, arm)
    if whole is None or len(tested) < 2:
        return
    # Of two arms of another test, each is the other's rest.
    values = list(tested)[1:] if searched.kind == "interaction" and len(tested) == 2 else tested
    for value in values:
        own, others = tested[value], [part for name, part in tested.items() if name != value]
        sizes = [other.size for other in others]
        rest = combined([other.plain for other in others], sizes)
        p = p_of_same_effect(own.cautious, combined([other.cautious for other in others], sizes))
        if searched.kind != "interaction":
            # A broken list can drag the whole down with it, and must be named all the same.
            loses = (own.plain.diff < 0) == (metric.better == "higher")
            beside = rest if loses else whole.plain
            follows = own.plain.diff * beside.diff > 0 and beside.p < alpha
            p = 1.0 if follows else max(p, own.p)
        yield Finding(
            kind=searched.kind,
            by=searched.by,
            value=value,
            metric=metric.name,
            arm=arm,
            effect=summarise(own.plain, alpha),
            elsewhere=summarise(rest, alpha),
            p_adjusted=p,
        )


class _Compared(NamedTuple):
    """An arm against the control in one part. The tests take the larger of its possible errors."""

    plain: Contrast
    cautious: Contrast
    p: float
    # The sum of the metric's denominators.
    size: float


def _compare(reading: MetricByArm, arm: str) -> _Compared | None:
    treated = reading.arms[arm]
    if reading.experiment.design == "interleave":
        found = contrast_with_zero(treated) if treated.n >= FEW_USERS else None
        return _Compared(found, found, found.p, treated.n) if found else None
    control = reading.arms[reading.experiment.control]
    found, both = contrast(control, treated, share=reading.metric.binary), control + treated
    # All users count in a placement, however few of them were shown it or clicked there.
    behind = _users_behind(control, 1), _users_behind(treated, 1), _users_behind(both, 0)
    if found is None or found.rests_on_a_constant or min(behind) < FEW_USERS:
        return None
    widened = widened_for_null(found, control, treated)
    return _Compared(found, widened.cautious(), widened.p, abs(both.n * float(both.means[1])))


def _users_behind(moments: Moments, variable: int) -> float:
    """Kish's count: how many users of equal weight the sum of numerators, or denominators, is."""
    mean, spread = moments.means[variable], moments.squares[variable, variable]
    return (
        float(moments.n**2 * mean**2 / (spread + moments.n * mean**2)) if moments.n and mean else 0
    )
