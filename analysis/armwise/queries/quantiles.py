"""A quantile of values that come in clusters, one per user, with its standard error.

Deng, Knoblich and Lu (2018), "Applying the Delta Method in Metric Analytics", section 4: the share
of values within the quantile is a ratio of per-user counts, and the quantiles at the ends of that
share's interval are the ends of the quantile's.
"""

import math
from typing import Any

import numpy as np

from armwise.queries.run import Run
from armwise.stats import Moments, normal_bound, terms

_Z = normal_bound(0.05)
# Among tied values, a step to the next one counts if it is within this many standard errors.
_FAR = 3.0


def quantile_moments(run: Run, level: float) -> dict[tuple[Any, int], Moments]:
    """By group and arm, moments with the quantile's value and error, of the users with a value."""
    levels = _levels_around(level)
    middle, wanted = levels.index(round(level, 12)), terms(("numer", "denom"))
    run = run.using(levels=levels)
    rows = run.engine.fetch(f"SELECT * FROM {run['quantiles']}").to_pylist()
    grids = {(row["group_key"], row["arm"]): row["quantiles"] for row in rows}
    lowest = min((grid[middle] for grid in grids.values()), default=0)
    found = {}
    for row in run.rows("below_quantile", middle=middle, terms=wanted, lowest=lowest):
        key, n = (row["group_key"], row["arm"]), row["n"]
        share = Moments.from_sums(n, {term: row["_".join(term)] for term in wanted})
        # Values that are tied at the quantile would otherwise make the share look exactly known.
        variance = max(share.variance / n, level * (1 - level) / row["denom"])
        error = _error(levels, grids[key], middle, math.sqrt(variance))
        found[key] = Moments.from_summary(n, grids[key][middle], n * error**2)
    return found


def _levels_around(level: float) -> list[float]:
    """An engine takes only fixed levels, so the ends are read off a grid, finest at the middle."""
    offsets = min(level, 1 - level) * 2.0 ** np.arange(-12, 11)
    # A tail bends upwards, so a straight line to its last value would overstate it.
    tails = offsets[8:12]
    around = np.clip([*tails, *(level - offsets), level, *(level + offsets), *(1 - tails)], 0, 1)
    return sorted({round(float(one), 12) for one in around})


def _error(levels: list[float], grid: list[float], middle: int, of_share: float) -> float:
    """The quantile's standard error, from that of the share of values within it."""
    level, value = levels[middle], grid[middle]

    def ends(errors: float) -> tuple[float, float]:
        low, high = np.interp([level - errors * of_share, level + errors * of_share], levels, grid)
        return float(low), float(high)

    if _Z * of_share >= min(level, 1 - level):
        # So few values lie beyond it that nothing says how far its interval reaches on that side.
        return (grid[-1] - grid[0]) / (2 * _Z)
    if value not in (grid[middle - 1], grid[middle + 1]):
        low, high = ends(_Z)
        return (high - low) / (2 * _Z)
    # Among prices or stars it moves in steps. Half of a step would make the whole of one, which
    # chance alone can bring, look like a clear effect.
    return max(abs(end - value) / errors for errors in (_Z, _FAR) for end in ends(errors))
