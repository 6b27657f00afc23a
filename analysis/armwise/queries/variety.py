"""Coverage and the Gini coefficient. Both move with the number of slates, so arms get equal ones.

Their errors come from a jackknife that leaves out one fold of users at a time.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from armwise.metrics.catalogue import SLATES
from armwise.queries.person_rows import column_of
from armwise.queries.run import Run
from armwise.stats import Moments

_FOLDS = 20

Counts = NDArray[np.int64]


def variety(
    run: Run, slates: Mapping[int, int], catalogue: int | None, *, pooled: bool
) -> dict[str, dict[int, Moments]]:
    """By statistic and arm, moments that give the value and its error. Their `n` is the folds.

    `slates` has each arm's number of them. The catalogue is by default all items in the log.
    """
    size = min(slates.values())
    run = run.adopt(slates=column_of(SLATES), arms=list(slates), size=size, folds=_FOLDS)
    catalogue = catalogue or int(run.rows("catalogue")[0]["items"])
    table = run.fetch("item_histogram", pooled=pooled)
    # `to_numpy` would import pandas.
    arm, fold, total, part, items = (np.from_dlpack(c.combine_chunks()) for c in table.columns)
    found: dict[str, dict[int, Moments]] = {"coverage": {}, "gini": {}}
    for number in np.unique(arm):
        whole = (arm == number) & (fold == -1)
        # A plan's `catalogue_size` may be out of date, and no share is above 1.
        size = max(catalogue, int(items[whole].sum()))
        estimates = [_coverage_and_gini(total[whole], items[whole], size)]
        for left_out in np.unique(fold[(arm == number) & (fold >= 0)]):
            moved = (arm == number) & (fold == left_out)
            times = np.concatenate([total[whole], total[moved], total[moved] - part[moved]])
            counts = np.concatenate([items[whole], -items[moved], items[moved]])
            estimates.append(_coverage_and_gini(times, counts, size))
        for name, (value, *without) in zip(found, zip(*estimates, strict=True), strict=True):
            folds = len(without)
            error_squared = (folds - 1) * float(np.var(without))
            found[name][int(number)] = Moments.from_summary(folds, value, folds * error_squared)
    return found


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
