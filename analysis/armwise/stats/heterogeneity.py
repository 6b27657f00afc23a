"""Whether an arm's effect in one part of a test is another than in the rest."""

import math
from collections.abc import Sequence
from dataclasses import replace

from armwise.stats.contrasts import Contrast, Sample
from armwise.stats.normal import two_sided_p


def combined(parts: Sequence[Contrast], sizes: Sequence[float]) -> Contrast:
    """Several parts as one, each weighing as much as its size."""
    weights = [size / sum(sizes) for size in sizes]

    def mean_of(samples: Sequence[Sample]) -> Sample:
        pairs, n = list(zip(weights, samples, strict=True)), sum(one.n for one in samples)
        error = sum(weight**2 * one.error for weight, one in pairs)
        return Sample(n, sum(weight * one.mean for weight, one in pairs), n * error)

    controls, arms = [part.control for part in parts], [part.arm for part in parts]
    return replace(parts[0], control=mean_of(controls), arm=mean_of(arms), exact=False)


def p_of_same_effect(one: Contrast, rest: Contrast) -> float:
    """Small only if both the differences and the lifts are unlike, and in the same way.

    Where users buy twice as much, the same lift is twice the difference, and the same difference
    half the lift. Neither is news.
    """
    scores = [(one.diff - rest.diff) / math.hypot(one.se, rest.se)]
    if min(one.control.mean, rest.control.mean) > 0 and min(one.arm.mean, rest.arm.mean) >= 0:
        scores.append(_z_of_lifts(one, rest))
    return two_sided_p(min(map(abs, scores))) if min(scores) * max(scores) > 0 else 1.0


def _z_of_lifts(one: Contrast, rest: Contrast) -> float:
    """The ratios are multiplied out, as a logarithm would fail for a list that nobody clicks."""
    gap, variance = 0.0, 0.0
    for sign, arm, control in ((1, one.arm, rest.control), (-1, rest.arm, one.control)):
        gap += sign * arm.mean * control.mean
        variance += control.mean**2 * arm.error + arm.mean**2 * control.error
    return gap / math.sqrt(variance) if variance else 0.0
