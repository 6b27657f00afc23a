"""Which users the verdict limits, for the report to say."""

from collections.abc import Sequence
from dataclasses import dataclass

from armwise.metrics.diagnostics import users_limited
from armwise.metrics.metric import Metric
from armwise.metrics.parts import limit_of
from armwise.metrics.quantities import Pooled, formula
from armwise.queries.moments import Chosen


@dataclass(frozen=True, kw_only=True)
class Limit:
    """So many users had more than the `most` that counts."""

    users: int
    most: float
    largest: float
    # In words that follow the number.
    what: str


def limits(everyone: Chosen, judged: Sequence[Metric]) -> dict[str, Limit]:
    """For each judged metric on which some user is limited."""
    counters = {metric: counter for metric in judged if (counter := users_limited(metric))}
    counted = everyone.measure(list(counters.values()))[0] if counters else {}
    found = {}
    for metric, counter in counters.items():
        if users := round(sum(arm.total for arm in counted[counter.name].values())):
            found[metric.name] = _limit(everyone, metric, users)
    return found


def _limit(everyone: Chosen, metric: Metric, users: int) -> Limit:
    """Of a ratio's two parts, the one that is furthest past its limit."""
    parts = {"each": metric.numerator, "in what it divides by": metric.denominator}
    found = []
    for what, part in parts.items():
        if part is not None and not (what == "each" and metric.family == "service"):
            largest, most = everyone.constants(
                [Pooled(formula("ABS({0})", part), 1), limit_of(part)]
            )
            if most and largest:
                found.append(Limit(users=users, most=most, largest=largest, what=what))
    return max(found, key=lambda limit: limit.largest / limit.most)
