"""Finds, for many runs at once, the looks that might end one. The others need not be taken.

It never gives a verdict. It works out each z roughly, and keeps every look at which a z is near
enough to a bound, or cannot be trusted.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import special

from armwise.planning.cohorts import Cohorts
from armwise.stats import split
from armwise.stats.moments import Floats
from armwise.verdict import Criterion
from armwise.verdict.looks import LOOKS_WORSE, futility_bound

Flags = NDArray[np.bool_]

# Below this many successes, or their equal for another metric, a rough z says nothing.
_FEWEST = 3


def may_end(cohorts: Cohorts) -> Flags:
    """By run and look."""
    timeline, rules = cohorts.timeline, cohorts.timeline.course.rules
    low, high = _scores(cohorts, rules.primary, margin=0)
    bound = np.array([[bounds.primary] for bounds in timeline.bounds])
    may_ship, may_be_out = high >= bound, low <= -bound
    for guardrail in rules.guardrails:
        lowest, highest = _scores(cohorts, guardrail, guardrail.margin)
        limits = np.array([bounds.guardrails[guardrail.metric] for bounds in timeline.bounds])
        may_ship &= highest >= limits[:, :1]
        may_be_out |= lowest <= -limits[:, 1:]
    shares = (reached[rules.primary.metric].share for reached in timeline.progress)
    futility = np.array([[futility_bound(rules, share)] for share in shares])
    may_not_wait = (high >= np.minimum(LOOKS_WORSE, -futility)).any(axis=-1)
    may_give_up = ((low < futility) | may_be_out).all(axis=-1) & may_not_wait
    found: Flags = np.asarray(may_ship.any(axis=-1) | may_be_out.all(axis=-1) | may_give_up)
    found[:, -1] = True
    return found if rules.paired else found | _wrong_split(cohorts)


def _scores(cohorts: Cohorts, criterion: Criterion, margin: float) -> tuple[Floats, Floats]:
    """By run, look and treatment: the lowest and the highest score that the look might find."""
    rules = cohorts.timeline.course.rules
    sums = cohorts.sums[:, cohorts.timeline.cuts_for(criterion.metric)]
    arms = sums[:, :, [cohorts.arms.index(arm) for arm in rules.treatments]]
    with np.errstate(all="ignore"):
        arm = _Sample(cohorts, criterion, arms)
        if rules.paired:
            scores, size = np.array([arm.value / np.sqrt(arm.variance() / arm.n)]), arm.n
        else:
            controls = sums[:, :, [cohorts.arms.index(rules.control)]]
            control = _Sample(cohorts, criterion, controls)
            both = _Sample(cohorts, criterion, controls + arms)
            scores = _contrasts(criterion, margin, control, arm, both)
            size = np.minimum(control.n, arm.n) / np.maximum(both.skewness**2, 1)
        # Student's t, Fisher's test and a wider error for ratios all matter less as size grows.
        slack = 0.01 + (1 + np.abs(scores)) / np.sqrt(size) / 2
        trusted = np.isfinite(scores).all(axis=0) & (size >= _FEWEST)
        low, high = (scores - slack).min(axis=0), (scores + slack).max(axis=0)
    # Nothing is shown on a metric that nobody is mature for yet.
    unknown = np.where(arm.n > 0, np.inf, 0)
    return np.where(trusted, low, -unknown), np.where(trusted, high, unknown)


class _Sample:
    """As `Moments`, for arrays of sums."""

    def __init__(self, cohorts: Cohorts, criterion: Criterion, sums: Floats) -> None:
        self._mean = cohorts.columns.means(criterion.metric, sums)
        self.n = sums[..., cohorts.columns.of(criterion.metric).start]
        self.value = self._mean("numer") / self._mean("denom")
        self.before = self._mean("numer_covariate")

    def variance(self, slope: Floats | float = 0) -> Floats:
        """Of one user's part in the metric, less `slope` times their history."""
        return self._moment(2) - 2 * slope * self._covariance + slope**2 * self._of_history

    @property
    def slope(self) -> Floats:
        """CUPED's, or 0 with no history."""
        return np.where(self._of_history > 0, self._covariance / self._of_history, 0)

    @property
    def skewness(self) -> Floats:
        """Of one user's part in the metric."""
        return self._moment(3) / self._moment(2) ** 1.5

    def _moment(self, power: int) -> Floats:
        """The mean of ((numer − value × denom) ÷ the mean denom) to a power, by its expansion."""
        parts = [
            math.comb(power, k)
            * (-self.value) ** k
            * self._mean(*["numer"] * (power - k), *["denom"] * k)
            for k in range(power + 1)
        ]
        total: Floats = np.add.reduce(parts)
        return total / self._mean("denom") ** power

    @property
    def _covariance(self) -> Floats:
        above, below = (self._mean(name, "numer_covariate") for name in ("numer", "denom"))
        return (above - self.value * below) / self._mean("denom")

    @property
    def _of_history(self) -> Floats:
        return self._mean("numer_covariate", "numer_covariate") - self.before**2


def _contrasts(
    criterion: Criterion, margin: float, control: _Sample, arm: _Sample, both: _Sample
) -> Floats:
    """The score in each way that a look may take: plain or with CUPED, and by which variance."""
    factor = 1 if criterion.absolute else 1 - criterion.sign * margin
    allowed = margin if criterion.absolute else 0
    scores = []
    for slope in (0, both.slope):
        theirs, ours = (s.value - slope * (s.before - both.before) for s in (control, arm))
        gain = criterion.sign * (ours - factor * theirs) + allowed
        own = control.variance(slope), arm.variance(slope)
        for of_control, of_arm in (own, (np.maximum(*own),) * 2, (both.variance(slope),) * 2):
            scores.append(gain / np.sqrt(factor**2 * of_control / control.n + of_arm / arm.n))
    return np.array(scores)


def _wrong_split(cohorts: Cohorts) -> Flags:
    """No Bayes factor is above the ratio of the likelihoods, which is quick to work out."""
    rules = cohorts.timeline.course.rules
    users = cohorts.users[:, cohorts.timeline.cuts_for(rules.primary.metric)]
    expected = users.sum(axis=-1, keepdims=True) * np.array(list(rules.weights.values()))
    found: Flags = special.rel_entr(users, expected).sum(axis=-1) >= -math.log(split.LEVEL)
    for run, look in np.argwhere(found).tolist():
        by_arm = dict(zip(rules.weights, users[run, look].tolist(), strict=True))
        found[run, look] = not split.sample_ratio(by_arm, rules.weights).ok
    return found
