"""Shrinks a measured lift towards zero. Tests that win have mostly had luck on their side.

The prior on the logarithm of a lift is Student's t. Most changes do little, and its heavy tails
leave a large, well-measured effect nearly as it is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from armwise.results.effects import Interval
from armwise.results.record import LogLift
from armwise.stats.moments import Floats

FEWEST_TESTS = 10

_FREEDOM = 3
_SCALES = np.geomspace(0.005, 0.5, 61)
_STEPS = np.linspace(-8, 8, 641)


@dataclass(frozen=True, slots=True)
class Prior:
    """By default, half of all lifts are within 3% of none, and one in eleven is beyond 10%."""

    scale: float = 0.04
    fitted_to: int = 0

    @classmethod
    def of(cls, tests: Sequence[Sequence[LogLift]]) -> Self:
        """The prior that makes the lifts of these finished tests likeliest, given enough tests."""
        measured = [test for test in tests if test]
        if len(measured) < FEWEST_TESTS:
            return cls()
        lifts = [lift for test in measured for lift in test]
        fits = [sum(math.log(_weigh(one, scale)[1].sum()) for one in lifts) for scale in _SCALES]
        return cls(float(_SCALES[np.argmax(fits)]), len(measured))

    def shrink(self, measured: LogLift, alpha: float) -> tuple[float, Interval]:
        """The true lift's mean given the measured one, and its central interval."""
        logs, weights = _weigh(measured, self.scale)
        weights /= weights.sum()
        ends = np.interp((alpha / 2, 1 - alpha / 2), weights.cumsum() - weights / 2, logs)
        return math.expm1(weights @ logs), (math.expm1(ends[0]), math.expm1(ends[1]))

    def chance_of_a_rise(self, measured: LogLift) -> float:
        """That the true lift is above zero, given the measured one."""
        logs, weights = _weigh(measured, self.scale)
        density, above = weights / np.gradient(logs), logs >= 0
        return min(float(np.trapezoid(density[above], logs[above]) / weights.sum()), 1)


def _weigh(measured: LogLift, scale: float) -> tuple[Floats, Floats]:
    """Possible true values, and prior times likelihood around each. The grid resolves both."""
    logs = np.unique(np.append(measured.value + measured.error * _STEPS, scale * _STEPS))
    logs = logs[np.abs(logs - measured.value) <= measured.error * _STEPS[-1] * 1.001]
    prior = (1 + (logs / scale) ** 2 / _FREEDOM) ** (-(_FREEDOM + 1) / 2) / scale
    likelihood = np.exp(-(((logs - measured.value) / measured.error) ** 2) / 2)
    return logs, prior * likelihood * np.gradient(logs)
