"""The metrics of predicted ratings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from armwise.offline.scoring.aggregates import select
from armwise.offline.scoring.names import ORDER_METRICS
from armwise.offline.scoring.ordering import order_tally
from armwise.offline.scoring.pairs import Mask, Pairs
from armwise.offline.scoring.results import Confusion
from armwise.offline.scoring.tally import UserScores
from armwise.ranking import ERROR_MEASURES
from armwise.ranking.order import Codes, Floats, concordant_pairs

_ONE_CLASS = "it needs both liked items and others"


def predicted_share(ratings: Pairs, predicted: Mask) -> UserScores:
    """The metric `coverage`."""
    counts = np.bincount(ratings.user_codes, predicted)
    return UserScores(counts.astype(float), ratings.lengths.astype(float))


@dataclass(frozen=True)
class Predicted:
    """Ratings beside their predictions. `size` users are numbered from 0."""

    users: Codes
    ratings: Floats
    predictions: Floats
    size: int
    liked: float
    top_rating: float
    unary: bool

    @cached_property
    def was_liked(self) -> Mask:
        return self.ratings >= self.liked

    @cached_property
    def said_liked(self) -> Mask:
        return self.predictions >= self.liked

    def confusion(self) -> Confusion:
        said, was = self.said_liked, self.was_liked
        return Confusion(
            true_positives=int((said & was).sum()),
            false_positives=int((said & ~was).sum()),
            false_negatives=int((~said & was).sum()),
            true_negatives=int((~said & ~was).sum()),
        )

    def tally(self, metric: str) -> UserScores:
        """Any metric but `coverage`, which is about the ratings that are not here."""
        if self.unary:
            return UserScores.undefined(
                self.size, "it needs ratings, which clicks or purchases are not"
            )
        if metric in ORDER_METRICS:
            return order_tally(metric, self.users, self.ratings, self.predictions, self.size)
        measure, _, over = metric.partition("_")
        if measure in ERROR_MEASURES:
            return self._error(measure, over)
        if measure == "auc":
            return self._auc(by_user=over == "user")
        return self._decision(metric)

    @cached_property
    def _losses(self) -> dict[str, Floats]:
        losses = [measure.loss(top=self.top_rating) for measure in ERROR_MEASURES.values()]
        columns = {"prediction": self.predictions, "rating": self.ratings}
        return dict(zip(ERROR_MEASURES, select(losses, columns), strict=True))

    def _sum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.users, values, self.size).astype(float)

    def _error(self, measure: str, over: str) -> UserScores:
        counted = self.was_liked if over == "high" else np.ones(len(self.users), bool)
        pooled = UserScores(
            self._sum(self._losses[measure] * counted),
            self._sum(counted),
            "root" if ERROR_MEASURES[measure].root else None,
            f"no {'liked item' if over == 'high' else 'rating'} has a prediction",
        )
        return UserScores.mean_of(pooled.by_user, pooled.reason) if over == "user" else pooled

    def _decision(self, metric: str) -> UserScores:
        said, was = self._sum(self.said_liked), self._sum(self.was_liked)
        both = self._sum(self.said_liked & self.was_liked)
        if metric == "precision":
            return UserScores(both, said, reason=f"no prediction reaches {self.liked:g}")
        if metric == "recall":
            return UserScores(both, was, reason=f"no rating reaches {self.liked:g}")
        if metric == "f1":
            return UserScores(2 * both, said + was, reason=f"nothing reaches {self.liked:g}")
        right = self.said_liked == self.was_liked
        return UserScores(self._sum(right), self._sum(right) + self._sum(~right))

    def _auc(self, *, by_user: bool) -> UserScores:
        classes = self.was_liked.astype(float)
        own = UserScores(
            *concordant_pairs(self.users, classes, self.predictions, self.size)
        ).by_user
        if by_user:
            return UserScores.mean_of(own, f"{_ONE_CLASS} from one user")
        return replace(self._pooled_auc(), own=own)

    def _pooled_auc(self) -> UserScores:
        """The area for all users together, split by user so that it can be tested as the rest are.

        An item's placement is the share of the other class that it is rightly ordered against.
        The area's error is the sum of its items' placements about the area, each divided by the
        size of its class (DeLong et al. 1988; summed by user as in Obuchowski 1997).
        """
        liked = self.was_liked
        if liked.all() or not liked.any():
            return UserScores.undefined(self.size, _ONE_CLASS)
        _, levels = np.unique(self.predictions, return_inverse=True)
        highs, lows = (np.bincount(levels, rows) / rows.sum() for rows in (liked, ~liked))
        lows_below, highs_above = np.cumsum(lows) - lows / 2, 1 - np.cumsum(highs) + highs / 2
        placements = np.where(liked, lows_below[levels], highs_above[levels])
        area = placements[liked].mean()
        shares = np.where(liked, 1 / liked.sum(), 1 / (~liked).sum())
        weights = self._sum(shares / 2)
        return UserScores(area * weights + self._sum(shares * (placements - area)), weights)
