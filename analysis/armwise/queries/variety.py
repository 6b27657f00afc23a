"""Coverage and the Gini coefficient. Both move with the number of slates, so arms get equal ones.

Their errors come from a jackknife that leaves out one fold of users at a time.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from armwise.metrics.catalogue import SLATES
from armwise.queries.arrays import columns_of
from armwise.queries.engine import Result
from armwise.queries.person_rows import column_of
from armwise.queries.run import Run
from armwise.stats import Moments
from armwise.stats.moments import Floats

FOLDS = 20

Counts = NDArray[np.int64]
# For each arm: its number, the `uid` of its last user, and how many of their slates fit.
Panel = list[tuple[int, int, int]]


def variety(
    run: Run,
    slates: Mapping[int, int],
    count_items: Callable[[Panel], Result],
    catalogue: int | None,
    *,
    pooled: bool,
) -> dict[str, dict[int, Moments]]:
    """By statistic and arm, moments that give the value and its error. Their `n` is the folds.

    `slates` has each arm's number of them. The catalogue is by default all items in the log.
    """
    ends = run.rows("panel", slates=column_of(SLATES), arms=list(slates), size=min(slates.values()))
    panel = [(end["arm"], end["uid"], end["taken"]) for end in ends]
    run = run.using({"item_counts": count_items(panel)}, folds=FOLDS)
    catalogue = catalogue or int(run.rows("catalogue")[0]["items"])
    arm, fold, total, part, items = columns_of(run.fetch("item_histogram", pooled=pooled))
    found: dict[str, dict[int, Moments]] = {"coverage": {}, "gini": {}}
    for number in np.unique(arm):
        own = np.flatnonzero(arm == number)
        own = own[np.argsort(fold[own].astype(np.int8), kind="stable")]
        whole, *folds = np.split(own, np.flatnonzero(np.diff(fold[own])) + 1)
        # A plan's `catalogue_size` may be out of date, and no share is above 1.
        size = max(catalogue, int(items[whole].sum()))
        estimates, shown = [_coverage_and_gini(total[whole], items[whole], size)], []
        for moved in folds:
            times = np.concatenate([total[whole], total[moved], total[moved] - part[moved]])
            counts = np.concatenate([items[whole], -items[moved], items[moved]])
            estimates.append(_coverage_and_gini(times, counts, size))
            shown.append(part[moved] @ items[moved])
        for name, (value, *without) in zip(found, zip(*estimates, strict=True), strict=True):
            error_squared = _jackknife(np.array(without), np.array(shown, dtype=float))
            found[name][int(number)] = Moments.from_summary(
                len(without), value, len(without) * error_squared
            )
    return found


def _jackknife(estimates: Floats, sizes: Floats) -> float:
    """The panel's size is fixed, so what the folds' sizes explain is no error."""
    folds = len(estimates)
    spread, sizes = estimates - estimates.mean(), sizes - sizes.mean()
    if folds > 2 and sizes.any():
        spread -= sizes * (sizes @ spread) / (sizes @ sizes)
        spread *= np.sqrt((folds - 1) / (folds - 2))
    return float((folds - 1) / folds * spread @ spread)


def _coverage_and_gini(times: Counts, items: Counts, catalogue: int) -> tuple[float, float]:
    """From how many `items` were shown each number of `times`. The rest were never shown."""
    distinct, positions = np.unique(times[times > 0], return_inverse=True)
    counts = np.bincount(positions, items[times > 0])
    shown, mass = counts.sum(), counts * distinct
    if not shown:
        return 0.0, 0.0
    # Gini is Σ (2 rank − N − 1) x ÷ (N Σx) in rising order; equal items take their mean rank.
    ranks = catalogue - shown + np.cumsum(counts) - (counts - 1) / 2
    gini = (2 * ranks - catalogue - 1) @ mass / (catalogue * mass.sum())
    return float(shown / catalogue), float(gini)
