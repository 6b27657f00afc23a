"""Group-sequential bounds: Lan and DeMets' alpha spending of the O'Brien-Fleming kind."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from armwise.stats.moments import Floats
from armwise.stats.normal import normal_bound

_POINTS = 601
_FURTHEST = 9.0
# Looks closer than this share of information are taken to be this far apart, which the grid
# can resolve. That can only raise a bound.
_CLOSEST = 0.002
# Where earlier looks spent so little, or this one may, integration has nothing to add.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True, slots=True)
class _Survivors:
    """The distribution of z at a look, over the null experiments that no look has stopped."""

    bound: float
    z: Floats
    mass: Floats


def spending_bound(looks: Sequence[tuple[float, float]], alpha: float) -> float:
    """The two-sided bound on z at the last of some looks, each given as (users, share of the plan).

    The share says how much alpha is spent by then, and the users how alike two looks' z are.

    >>> quarters = [(1000, 0.25), (2000, 0.5), (3000, 0.75), (4000, 1)]
    >>> [round(spending_bound(quarters[:count], 0.05), 3) for count in (1, 2, 3, 4)]
    [4.333, 2.963, 2.359, 2.014]
    """
    distinct: list[tuple[float, float]] = []
    for users, share in looks:
        # With no new users z is the same, so the later look's lower bound is all that counts.
        if distinct and users <= distinct[-1][0]:
            distinct[-1] = distinct[-1][0], max(share, distinct[-1][1])
        elif not distinct or share > distinct[-1][1]:
            distinct.append((users, share))
    return _survivors(tuple(distinct), alpha).bound


def _log_spent(share: float, alpha: float) -> float:
    """Each side spends 2 − 2Φ(z ÷ √t), with z such that this is alpha ÷ 2 at t = 1."""
    z = normal_bound(alpha / 2) / math.sqrt(min(share, 1))
    return math.log(4) + float(special.log_ndtr(-z))


@lru_cache(maxsize=2048)
def _survivors(looks: tuple[tuple[float, float], ...], alpha: float) -> _Survivors:
    """One step of the recursive integration over a Brownian motion that stops at the bounds."""
    log_budget = _log_spent(looks[-1][1], alpha)
    if len(looks) == 1:
        return _unconditioned(log_budget)
    log_before = _log_spent(looks[-2][1], alpha)
    log_budget += math.log(-math.expm1(min(log_before - log_budget, -_NEGLIGIBLE)))
    if log_before < math.log(_NEGLIGIBLE):
        return _unconditioned(log_budget)

    previous = _survivors(looks[:-1], alpha)
    fresh = max(1 - looks[-2][0] / looks[-1][0], _CLOSEST)
    centres, spread = previous.z * math.sqrt(1 - fresh), math.sqrt(fresh)
    # Bisection, between the bounds for all of the alpha so far and for this look's alone.
    low, high = _nominal(_log_spent(looks[-1][1], alpha)), _nominal(log_budget)
    while high - low > 1e-8:
        middle = (low + high) / 2
        crossing = 2 * previous.mass @ special.ndtr((centres - middle) / spread)
        low, high = (middle, high) if crossing > math.exp(log_budget) else (low, middle)
    z, weights = _grid(high)
    # It is the same on both sides of 0.
    half = _density((z[_POINTS // 2 :, None] - centres) / spread) @ previous.mass / spread
    return _Survivors(high, z, weights * np.append(half[:0:-1], half))


def _unconditioned(log_budget: float) -> _Survivors:
    bound = _nominal(log_budget)
    z, weights = _grid(bound)
    return _Survivors(bound, z, weights * _density(z))


def _nominal(log_alpha: float) -> float:
    return -float(special.ndtri_exp(log_alpha - math.log(2)))


def _grid(bound: float) -> tuple[Floats, Floats]:
    """Points between the bounds, and their weights by Simpson's rule."""
    z, step = np.linspace(-min(bound, _FURTHEST), min(bound, _FURTHEST), _POINTS, retstep=True)
    weights = np.where(np.arange(_POINTS) % 2, 4.0, 2.0)
    weights[[0, -1]] = 1
    return z, weights * step / 3


def _density(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
