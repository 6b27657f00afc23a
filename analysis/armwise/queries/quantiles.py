"""The 95th percentile of values that come in clusters, one per user, with its standard error.

Deng, Knoblich and Lu (2018), "Applying the Delta Method in Metric Analytics", section 4: the share
of values within the quantile is a ratio of per-user counts, and the quantiles at the ends of that
share's interval are the ends of the quantile's.
"""

import math
from typing import Any

import numpy as np

from armwise.queries.run import Run
from armwise.stats import Moments, normal_bound, terms

_LEVEL = 0.95
# An engine takes only fixed levels, so the ends are read off a grid that is finest at the middle.
_OFFSETS = 0.05 / 2.0 ** np.arange(10)
_LEVELS = np.array([0, 0.5, 0.75, 0.85, *(_LEVEL - _OFFSETS), _LEVEL, *(_LEVEL + _OFFSETS[::-1])])


def quantile_moments(run: Run) -> dict[tuple[Any, int], Moments]:
    """By group and arm, moments with the quantile's value and error, of the users with a value."""
    levels = [round(float(level), 9) for level in _LEVELS]
    middle, wanted = levels.index(_LEVEL), terms(("numer", "denom"))
    run = run.using(levels=levels)
    rows = run.engine.fetch(f"SELECT * FROM {run['quantiles']}").to_pylist()
    grids = {(row["group_key"], row["arm"]): row["quantiles"] for row in rows}
    lowest = min((grid[middle] for grid in grids.values()), default=0)
    found, z = {}, normal_bound(0.05)
    for row in run.rows("below_quantile", middle=middle, terms=wanted, lowest=lowest):
        key, n = (row["group_key"], row["arm"]), row["n"]
        grid = grids[key]
        share = Moments.from_sums(n, {term: row["_".join(term)] for term in wanted})
        # Values that are tied at the quantile would otherwise make it look exactly known.
        variance = max(share.variance / n, _LEVEL * (1 - _LEVEL) / row["denom"])
        half = z * math.sqrt(variance)
        low, high = np.interp([_LEVEL - half, _LEVEL + half], levels, grid)
        error = float(high - low) / (2 * z)
        found[key] = Moments.from_summary(n, grid[middle], n * error**2)
    return found
