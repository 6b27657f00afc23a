"""The chance that a true effect ships. Planning and a report's outlook both work from this."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from scipy import special

from armwise.stats import Moments, contrast, normal_bound
from armwise.verdict.rules import Criterion, Rules
from armwise.verdict.schedule import FIRST_DAYS

USUAL_POWER = 0.8
# What the rule adds to the square of a fixed test's bound. It is much the same for any length: a
# long test has more looks, a short one fewer later users. benchmarks/planned_power.py checks it.
_COST_OF_RULE = 0.42
# While a guardrail matures, later users come to agree, but a bound passed early is of no use.
_COST_OF_WAITING = 0.65


@dataclass(frozen=True, slots=True)
class Spread:
    """A metric where no arm has an effect."""

    mean: float
    # Per user who counts: as it is, and after CUPED.
    plain_variance: float
    variance: float
    # The share of users who count for it.
    counted: float
    skewness: float = 0

    @classmethod
    def of(cls, rules: Rules, moments: Moments, counted: float) -> Self | None:
        """None unless the metric varies and, in a split test, averages above 0."""
        adjusted = contrast(moments, moments, cuped=True)
        if moments.value is None or adjusted is None:
            return None
        if rules.paired:
            # A score is 1, 0 or -1, so with no preference it varies by the share that is not 0.
            decided = moments.variance * (1 - 1 / moments.n) + moments.value**2
            return cls(0, decided, decided, counted)
        if moments.value <= 0:
            return None
        return cls(
            moments.value, moments.variance, adjusted.control.variance, counted, moments.skewness
        )

    def in_arms(self, rules: Rules, users: float) -> tuple[float, float]:
        """Of so many users, those who count in the control and in the smallest treatment."""
        counted = users * self.counted
        if rules.paired:
            return counted, counted
        smallest = min(rules.weights[arm] for arm in rules.treatments)
        return counted * rules.weights[rules.control], counted * smallest


def primary_power(rules: Rules, spread: Spread, lift: float, users: float, days: float) -> float:
    """The chance that a true lift, or preference, wins with so many users from so many days."""
    in_control, in_arm = spread.in_arms(rules, users)
    if rules.paired:
        gap, error = lift, (spread.variance - lift**2) / in_arm
    else:
        gap = spread.mean * abs(lift)
        error = spread.variance / in_control + _lifted_variance(rules, spread, lift) / in_arm
    waits = any(guardrail.period > rules.primary.period for guardrail in rules.guardrails)
    cost = _COST_OF_WAITING * _many_looks(days) if waits else _COST_OF_RULE
    return _passes(rules, gap / math.sqrt(error), cost)


def guardrail_power(
    rules: Rules, guardrail: Criterion, spread: Spread, users: float, days: float
) -> float:
    """The chance that a guardrail which has not moved is shown to hold, on so many days' users."""
    in_control, in_arm = spread.in_arms(rules, users)
    gap = guardrail.margin * (1 if guardrail.absolute else spread.mean)
    limit = 1 if guardrail.absolute else 1 - guardrail.sign * guardrail.margin
    error = spread.variance * (limit**2 / in_control + 1 / in_arm)
    return _passes(rules, gap / math.sqrt(error), _COST_OF_RULE * _many_looks(days))


def detectable_lift(
    rules: Rules, spread: Spread, users: float, days: float, power: float = USUAL_POWER
) -> float | None:
    """The smallest improvement that has this power. None if no possible one has."""
    sign = rules.primary.sign
    size = smallest(
        lambda size: primary_power(rules, spread, sign * size, users, days) >= power,
        1e-9,
        0.999 * largest_lift(rules, spread),
    )
    return None if size is None else sign * size


def largest_lift(rules: Rules, spread: Spread) -> float:
    """The size that no improvement of the primary metric reaches."""
    if rules.paired:
        return spread.variance
    if rules.primary.sign < 0:
        return 1
    return min(1 / spread.mean - 1, 1000) if rules.primary.share else 1000


def smallest(enough: Callable[[float], bool], low: float, high: float) -> float | None:
    """Bisection on the log scale, for a condition that stays true once it is."""
    if not enough(high):
        return None
    while high / low > 1 + 1e-9:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def _lifted_variance(rules: Rules, spread: Spread, lift: float) -> float:
    if not rules.primary.share:
        return spread.variance * (1 + lift) ** 2
    share = spread.mean * (1 + lift)
    explained = spread.plain_variance - spread.variance
    return max(share * (1 - share) - explained, 0)


def _many_looks(days: float) -> float:
    """0 for a week of entrants, which has one look, and soon near 1."""
    return 1 - (FIRST_DAYS / max(days, FIRST_DAYS)) ** 2


def _passes(rules: Rules, drift: float, cost: float) -> float:
    """As for a fixed test with a higher bound. `drift` is the effect in standard errors."""
    return float(special.ndtr(drift - math.sqrt(normal_bound(rules.alpha_per_arm) ** 2 + cost)))
