"""IPS, self-normalised and doubly robust estimates of a policy's mean reward.

IPS and doubly robust follow Dudík, Langford and Li, "Doubly Robust Policy Evaluation and
Learning" (2011); self-normalisation, Swaminathan and Joachims, "The Self-Normalized Estimator for
Counterfactual Learning" (2015). Weights are not clipped, as that would trade variance for a bias
that no interval shows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

from armwise.offline.off_policy.reward_model import RewardModel
from armwise.offline.off_policy.shown import Choices, Shown
from armwise.offline.recommenders.interactions import Numbers
from armwise.results.effects import Interval
from armwise.results.policy import RewardEstimate, Weights

# Below this an interval would rest on a handful of rows.
MIN_EFFECTIVE_ROWS = 30
# The mean weight is 1 in expectation. It may miss by this many standard errors, and by rounding.
_MEAN_WEIGHT_BOUND = 4.5
_MEAN_WEIGHT_SLACK = 0.02


@dataclass(frozen=True)
class Ratio:
    """A ratio of sums over the log's rows, and each cluster's part in its error."""

    value: float
    errors: Numbers

    @classmethod
    def of(cls, shown: Shown, above: Numbers, below: Numbers | None = None) -> "Ratio":
        """Σ above ÷ Σ below (by default the number of rows), linearised by the delta method."""
        below = np.ones(len(above)) if below is None else below
        value = float(above.sum() / below.sum())
        return cls(value, np.bincount(shown.cluster, above - value * below) / below.sum())

    def __sub__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.value - other.value, self.errors - other.errors)

    @property
    def se(self) -> float:
        """The standard error, with rows of one cluster free to depend on each other."""
        clusters = len(self.errors)
        return math.sqrt(np.square(self.errors).sum() * clusters / (clusters - 1))

    def interval(self, alpha: float) -> Interval:
        """Student's symmetric interval."""
        half = -float(stdtrit(len(self.errors) - 1, alpha / 2)) * self.se
        return self.value - half, self.value + half


class Reweighted:
    """A log, reweighted to stand for another policy."""

    def __init__(self, shown: Shown, choices: Choices, model: RewardModel) -> None:
        self._shown, self._choices, self._model = shown, choices, model
        self._weight = choices.chance / shown.propensity
        self._mean_weight = Ratio.of(shown, self._weight)
        total, squares = self._weight.sum(), np.square(self._weight).sum()
        self.weights = Weights(
            ess=float(total**2 / squares) if squares else 0.0,
            mean=self._mean_weight.value,
            max=float(self._weight.max()),
        )

    def objection(self) -> str | None:
        """Why the weights cannot carry an estimate, if they cannot."""
        if self.weights.ess < MIN_EFFECTIVE_ROWS:
            return (
                f"the log rarely shows what it would: its effective sample size is "
                f"{self.weights.ess:.0f} rows, and {MIN_EFFECTIVE_ROWS} are needed"
            )
        mean = self._mean_weight
        if abs(mean.value - 1) <= _MEAN_WEIGHT_BOUND * mean.se + _MEAN_WEIGHT_SLACK:
            return None
        cause = "it picks items that the log could not show, or " if mean.value < 1 else ""
        return (
            f"its weights average {mean.value:.2f} and should average 1: {cause}"
            "the propensities are not each item's chance at its position"
        )

    @cached_property
    def ips(self) -> Ratio:
        """The mean of weight × reward."""
        return Ratio.of(self._shown, self._weight * self._shown.reward)

    @cached_property
    def self_normalised(self) -> Ratio:
        """The weighted mean of the rewards."""
        return Ratio.of(self._shown, self._weight * self._shown.reward, self._weight)

    @cached_property
    def doubly_robust(self) -> Ratio:
        """A model's guess at the policy's reward, corrected by its weighted errors on the log."""
        of_logged, of_policy = self._model.guesses(self._choices)
        return Ratio.of(self._shown, of_policy + self._weight * (self._shown.reward - of_logged))

    def estimate(self, ratio: Ratio, alpha: float) -> RewardEstimate:
        """A ratio with the interval that suits the rewards."""
        reward = self._shown.reward
        if reward.min() < 0:
            return RewardEstimate(value=ratio.value, se=ratio.se, interval=ratio.interval(alpha))
        one_more = float(np.square(reward).sum() / reward.sum()) / self.weights.ess
        low, high = _gamma_interval(ratio, one_more, alpha)
        if ((reward == 0) | (reward == 1)).all():
            low, high = min(low, 1.0), min(high, 1.0)
        return RewardEstimate(value=ratio.value, se=ratio.se, interval=(low, high))


def _gamma_interval(ratio: Ratio, one_more: float, alpha: float) -> Interval:
    """Fay and Feuer's (1997) interval for a weighted sum of rare events.

    Clicks are rare and weights uneven, so a log that happens to lack a heavily weighted click has
    both a low estimate and a low standard error, and the symmetric interval misses. Here the upper
    end allows for one more reward. They give it the largest weight; we give it the weighted mean
    weight, which is the same where weights are equal. With many rewards the two ends approach the
    symmetric ones.
    """
    tail = alpha / 2
    few_clusters = float(stdtrit(len(ratio.errors) - 1, tail) / ndtri(tail))
    value, variance = max(ratio.value, 0.0), (ratio.se * few_clusters) ** 2

    def quantile(chance: float, mean: float, variance: float) -> float:
        if mean == 0 or variance == 0:
            return mean
        return float(gammaincinv(mean**2 / variance, chance)) * variance / mean

    high = quantile(1 - tail, value + one_more, variance + one_more**2)
    return quantile(tail, value, variance), max(high, ratio.interval(alpha)[1])


def difference(ours: Reweighted, theirs: Reweighted, alpha: float) -> RewardEstimate:
    """One doubly robust estimate less another from the same rows.

    The interval is recovered from the two skewed ones and their correlation, as in Zou and
    Donner, "Construction of confidence limits about effect measures" (2008).
    """
    a, b = ours.doubly_robust, theirs.doubly_robust
    (a_low, a_high), (b_low, b_high) = (
        side.estimate(side.doubly_robust, alpha).interval for side in (ours, theirs)
    )
    gap = a - b
    correlation = (a.se**2 + b.se**2 - gap.se**2) / (2 * a.se * b.se) if a.se and b.se else 0.0

    def reach(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    low = gap.value - reach(a.value - a_low, b_high - b.value)
    high = gap.value + reach(a_high - a.value, b.value - b_low)
    return RewardEstimate(value=gap.value, se=gap.se, interval=(low, high))
