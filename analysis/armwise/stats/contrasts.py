"""The difference between two arms and its sampling error."""

import math
from dataclasses import dataclass, replace
from typing import Self

from armwise.stats import counts
from armwise.stats.moments import Moments
from armwise.stats.normal import normal_bound, student_p, student_to_z

# Below this many users in an arm, no mean is taken to be normal and no slope to be known.
FEW_USERS = 30


@dataclass(frozen=True, slots=True)
class Sample:
    """An arm's metric as a plain mean of `n` independent values."""

    n: int
    mean: float
    variance: float

    @property
    def error(self) -> float:
        """The variance of the mean."""
        return self.variance / self.n

    @property
    def count(self) -> counts.Count:
        """For a share: how many of the users succeeded."""
        return counts.Count(round(self.mean * self.n), self.n)

    def scaled(self, factor: float) -> Self:
        """With every value multiplied."""
        return replace(self, mean=self.mean * factor, variance=self.variance * factor**2)


@dataclass(frozen=True, slots=True)
class Contrast:
    """Arm less control, by Welch's test, or by Fisher's where `exact`."""

    control: Sample
    arm: Sample
    # Of the difference's sampling distribution, were the arms alike. With CUPED, the larger of
    # that before and after.
    skewness: float
    exact: bool = False
    cuped: bool = False

    @property
    def diff(self) -> float:
        """Arm less control."""
        return self.arm.mean - self.control.mean

    @property
    def se(self) -> float:
        """The standard error of `diff`."""
        return math.sqrt(self.control.error + self.arm.error)

    @property
    def freedom(self) -> float:
        """Welch and Satterthwaite's degrees of freedom."""
        total = self.control.error + self.arm.error
        return 1 / sum((s.error / total) ** 2 / (s.n - 1) for s in (self.control, self.arm))

    @property
    def p(self) -> float:
        """Two-sided."""
        if self.exact:
            return counts.fisher_p(self.control.count, self.arm.count)
        return student_p(self.diff / self.se, self.freedom)

    @property
    def z(self) -> float:
        """The normal score that has this `p` and the sign of `diff`."""
        if self.exact:
            return math.copysign(normal_bound(self.p), self.diff)
        return student_to_z(self.diff / self.se, self.freedom)

    @property
    def rests_on_a_constant(self) -> bool:
        """Whether an arm has no variance, and could well lack it by chance.

        A few users who all spent 0 are not an arm whose mean is known exactly. Many are: more
        than would hold ten successes, were the metric a share.
        """
        flat, other = sorted((self.control, self.arm), key=lambda sample: sample.variance)
        if self.exact or flat.variance > 0:
            return False
        return flat.n < FEW_USERS or flat.n * self.diff**2 < counts.SMALL * other.variance

    def cautious(self) -> Self:
        """With the larger variance for both arms, as a small arm's own is often far too low."""
        variance = max(self.control.variance, self.arm.variance)
        return replace(
            self,
            control=replace(self.control, variance=variance),
            arm=replace(self.arm, variance=variance),
            exact=False,
        )


def contrast(
    control: Moments, arm: Moments, *, share: bool = False, cuped: bool = False
) -> Contrast | None:
    """Compare two arms, or None where one has under two users or neither has any variance.

    `share` says that every user is 0 or 1. With `cuped`, the result is adjusted by the
    covariate where there is one and counts are not small.
    """
    if control.value is None or arm.value is None or min(control.n, arm.n) < 2:
        return None
    both = control + arm
    plain = Contrast(
        Sample(control.n, control.value, control.variance),
        Sample(arm.n, arm.value, arm.variance),
        skewness=difference_skewness(both.skewness, control.n, arm.n),
    )
    # A share that was scaled up, to allow for fallbacks, can pass 1 and is then no count.
    share = share and max(control.value, arm.value) <= 1
    if share and (plain.control.count.is_small or plain.arm.count.is_small):
        return replace(plain, exact=True) if both.variance > 0 else None
    if plain.se == 0:
        return None
    return (_adjusted(plain, control, arm, both) if cuped else None) or plain


def contrast_with_zero(scores: Moments) -> Contrast | None:
    """A one-sample t-test, as a contrast with a control that is exactly 0.

    Scores are −1, 0 or 1, so with no preference they are symmetric and have no skew.
    """
    if scores.value is None or scores.variance == 0:
        return None
    return Contrast(
        Sample(scores.n, 0.0, 0.0),
        Sample(scores.n, scores.value, scores.variance),
        skewness=0.0,
    )


def widened_for_null(found: Contrast, control: Moments, arm: Moments) -> Contrast:
    """With the error that a ratio would have if the arms were alike, where that is larger.

    The delta method takes each arm's variance about its own ratio. A few huge users, such as bots,
    pull that ratio towards themselves and so hide their own variance. A plain mean is unaffected.
    """
    if found.exact or min(found.control.variance, found.arm.variance) == 0:
        return found
    both = control + arm
    weights = both.gradient - (_slope(both) * both.gradient_before if found.cuped else 0)
    # A difference of ratios is that of the linear forms times this, which makes it a score test.
    weights *= both.means[1] ** 2 / (control.means[1] * arm.means[1])
    alike = replace(
        found,
        control=replace(found.control, variance=control.variance_of(weights)),
        arm=replace(found.arm, variance=arm.variance_of(weights)),
    )
    return max(found, alike, key=lambda one: one.se)


def difference_skewness(skewness: float, in_control: float, in_arm: float) -> float:
    """Of the difference of two means of values this skewed. Equal arms cancel it."""
    return skewness * (in_arm**-2 - in_control**-2) / math.sqrt(1 / in_arm + 1 / in_control) ** 3


def _slope(both: Moments) -> float:
    """θ = cov(y, x) ÷ var(x)."""
    covariance = float(both.gradient @ both.squares @ both.gradient_before) / (both.n - 1)
    return covariance / both.variance_of(both.gradient_before)


def _adjusted(plain: Contrast, control: Moments, arm: Moments, both: Moments) -> Contrast | None:
    """CUPED: y − θ·(x − mean x), with one θ for both arms."""
    centre = both.value_before
    if centre is None or both.variance_of(both.gradient_before) == 0:
        return None
    theta = _slope(both)
    samples = []
    for moments, sample in ((control, plain.control), (arm, plain.arm)):
        if moments.value_before is None:
            return None
        variance = moments.variance_of(moments.gradient - theta * moments.gradient_before)
        mean = sample.mean - theta * (moments.value_before - centre)
        samples.append(Sample(sample.n, mean, variance))
    # An arm with no variance would borrow some from the covariate, and seem better known.
    if min(sample.variance for sample in (*samples, plain.control, plain.arm)) == 0:
        return None
    residual = both.skewness_of(both.gradient - theta * both.gradient_before)
    skewness = max(plain.skewness, difference_skewness(residual, control.n, arm.n), key=abs)
    return Contrast(samples[0], samples[1], skewness, cuped=True)
