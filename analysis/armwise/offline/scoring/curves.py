"""ROC and precision-recall curves."""

import numpy as np

from armwise.offline.scoring.found import Found, GradedTruth
from armwise.offline.scoring.pairs import Mask
from armwise.offline.scoring.results import Curves
from armwise.ranking.order import Floats

_MOST_POINTS = 200


def threshold_curves(liked: Mask, predictions: Floats) -> Curves:
    """The curves as the threshold falls through the predictions, all users together."""
    if liked.all() or not liked.any():
        return Curves(roc=[], precision_recall=[])
    _, levels = np.unique(-predictions, return_inverse=True)
    chosen, right = np.cumsum(np.bincount(levels)), np.cumsum(np.bincount(levels, liked))
    recall, fall_out = right / right[-1], (chosen - right) / (chosen - right)[-1]
    return Curves(
        roc=[(0.0, 0.0), *_thinned(fall_out, recall)],
        precision_recall=_thinned(recall, right / chosen),
    )


def cutoff_curves(judged: GradedTruth, run: Found) -> Curves:
    """The curves as the cut-off grows from 1 to the longest list, each rate a mean over users.

    The false positive rate is of the items judged not relevant, so without any there is no ROC.
    """
    longest = int(run.retrieved.max())

    def running(rows: Mask, weights: Floats) -> Floats:
        rows = rows & run.within(None)
        by_rank = np.bincount(run.ranks[rows], weights[judged.users[rows]], longest + 1)
        return np.cumsum(by_rank[1:] / judged.size, dtype=np.float64)

    recall = running(judged.relevant, 1 / judged.count(judged.relevant).clip(min=1))
    precision = running(judged.relevant, np.ones(judged.size)) / np.arange(1, longest + 1)
    roc = []
    if negatives := np.count_nonzero(counts := judged.count(~judged.relevant)):
        fall_out = running(~judged.relevant, judged.size / negatives / counts.clip(min=1))
        roc = [(0.0, 0.0), *_thinned(fall_out, recall)]
    return Curves(roc=roc, precision_recall=_thinned(recall, precision))


def _thinned(x: Floats, y: Floats) -> list[tuple[float, float]]:
    """Points at even steps along the curve, so that its steep parts keep their shape."""
    kept = np.arange(len(x))
    if len(x) > _MOST_POINTS:
        travelled = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
        steps = np.linspace(0, travelled[-1], _MOST_POINTS)
        kept = np.unique(np.searchsorted(travelled, steps))
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
