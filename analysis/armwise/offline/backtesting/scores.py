"""Scores one fold with the measures of `rank` and `predict`, and pools the folds by user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.names import suggest
from armwise.offline.recommenders.interactions import Interactions, Numbers
from armwise.offline.scoring.aggregates import ListScorer
from armwise.offline.scoring.found import Found, GradedTruth
from armwise.offline.scoring.names import (
    PREDICT_METRICS,
    RANK_METRICS,
    RankMetric,
    at_cutoff,
    rank_metrics,
    split_names,
)
from armwise.offline.scoring.pairs import Ids, Pairs
from armwise.offline.scoring.rated import Predicted, predicted_share
from armwise.offline.scoring.results import About
from armwise.offline.scoring.settings import (
    HALF_LIFE,
    check_setting,
    default_liked,
    default_top_rating,
)
from armwise.offline.scoring.tally import UserScores
from armwise.offline.scoring.truth import Truth
from armwise.ranking import LIST_MEASURES
from armwise.ranking.traits import DIVERSITY, TRAITS
from armwise.results.backtest import Score

_OF_LISTS = ("ndcg", "precision", "recall", "hit_rate", "mrr", "map")
_OF_RATINGS = ("rmse", "mae")


@dataclass(frozen=True)
class Metrics:
    """The metrics asked for: all of them in order, and those of lists and of predictions."""

    about: dict[str, About]
    of_lists: list[RankMetric]
    of_ratings: list[str]
    # Those of what kind of items a list holds. They need lists, and no hidden item.
    of_items: list[RankMetric]

    @classmethod
    def of(
        cls, names: Sequence[str] | None, cutoff: int, has_ratings: bool, has_categories: bool
    ) -> "Metrics":
        """A measure of lists that has no cut-off of its own gets `cutoff`."""
        check_setting("cutoff", cutoff, above=0)
        traits = [name for name in TRAITS if has_categories or name != DIVERSITY.name]
        chosen = split_names(names) or [*_OF_LISTS, *_OF_RATINGS * has_ratings, *traits]
        about, of_lists, of_ratings, of_items = {}, [], [], []
        for name in chosen:
            if name.partition("@")[0] in LIST_MEASURES:
                (metric,) = rank_metrics([name if "@" in name else f"{name}@{cutoff}"])
                about[metric.name] = RANK_METRICS[metric.measure]
                of_lists.append(metric)
            elif trait := TRAITS.get(name.partition("@")[0]):
                if trait.name not in traits:
                    raise InputError(f"`{name}` needs the items' categories: give a --catalogue")
                metric = at_cutoff(name if "@" in name else f"{name}@{cutoff}")
                about[metric.name] = About(about=trait.about, better=trait.better)
                of_items.append(metric)
            elif name not in PREDICT_METRICS:
                known = [*dict.fromkeys([*LIST_MEASURES, *TRAITS, *PREDICT_METRICS])]
                raise InputError(
                    f"there is no metric {name!r}{suggest(name, known)}: "
                    f"choose from {', '.join(known)}"
                )
            elif not has_ratings:
                raise InputError(f"`{name}` needs ratings, and the data has none")
            else:
                about[name] = PREDICT_METRICS[name]
                of_ratings.append(name)
        return cls(about, [*dict.fromkeys(of_lists)], [*dict.fromkeys(of_ratings)], of_items)

    @property
    def list_length(self) -> int:
        """How many items to ask for; 0 if no metric needs a list."""
        return max((metric.cutoff or 0 for metric in self.of_lists + self.of_items), default=0)


class Scorer:
    """Gives each fold's tallies one entry per user of the whole data, so that folds add up."""

    def __init__(self, data: Interactions, metrics: Metrics, liked: float | None) -> None:
        check_setting("liked", liked)
        self._data, self._metrics = data, metrics
        whole = Truth(self.pairs(data.take(data.latest)), ratings=data.rating is not None)
        self._top_rating = default_top_rating(whole)
        self.liked = default_liked(whole) if liked is None or data.rating is None else liked

    @staticmethod
    def pairs(hidden: Interactions) -> Pairs:
        """The hidden ratings, or 1 for each click."""
        users, items = pa.array(hidden.user_ids), pa.array(hidden.item_ids)
        values = np.ones(len(hidden)) if hidden.rating is None else hidden.rating
        return _pairs(users.take(hidden.user), items.take(hidden.item), values)

    def with_something_relevant(self, hidden: Pairs) -> Pairs:
        """Without the users for whom every list would score 0."""
        users = hidden.user_codes
        hopeful = np.bincount(users, hidden.values >= self.liked) > 0
        return hidden.only(hopeful[users]).without_empty_users()

    def lists(
        self, hidden: Pairs, lists: Mapping[str, Mapping[str, Sequence[str]]]
    ) -> dict[str, dict[str, UserScores]]:
        """Each recommender's tallies from its list for each user. Relevant items have gain 1."""
        judged = GradedTruth(hidden, self.liked, binary=True, unary=self._data.rating is None)
        found = {name: _found(own, judged) for name, own in lists.items()}
        scorer = ListScorer(judged, list(found.values()), self._metrics.of_lists, HALF_LIFE)
        return {
            name: self._widened(hidden, {m.name: t for m, t in scorer.score(own).items()})
            for name, own in found.items()
        }

    def predictions(
        self, hidden: Pairs, predictions: Numbers, stand_in: float
    ) -> dict[str, UserScores]:
        """One model's tallies. Its gaps are filled, so that all are judged on the same ratings."""
        known, users = ~np.isnan(predictions), hidden.user_codes
        filled = np.where(known, predictions, stand_in)
        rated = Predicted(
            users, hidden.values, filled, len(hidden.users), self.liked, self._top_rating, False
        )
        coverage = predicted_share(hidden, known)
        tallies = {
            m: coverage if m == "coverage" else rated.tally(m) for m in self._metrics.of_ratings
        }
        return self._widened(hidden, tallies)

    def _widened(self, hidden: Pairs, tallies: Mapping[str, UserScores]) -> dict[str, UserScores]:
        places = [self._data.user_index[user] for user in hidden.users.to_pylist()]

        def wide(values: Numbers) -> Numbers:
            return np.bincount(places, values, len(self._data.user_ids)).astype(float)

        return {
            metric: replace(tally, totals=wide(tally.totals), weights=wide(tally.weights), own=None)
            for metric, tally in tallies.items()
        }


def pooled(folds: Sequence[UserScores]) -> UserScores:
    """All folds as one. A user who is in several stays one unit of the tests."""
    totals, weights = (
        np.sum([getattr(f, part) for f in folds], 0) for part in ("totals", "weights")
    )
    return replace(folds[0], totals=totals, weights=weights)


def score_of(folds: Sequence[UserScores | None], missing: str) -> Score:
    """A metric over the folds; `missing` is the reason if no fold has it."""
    tallies = [fold for fold in folds if fold is not None]
    if not tallies:
        return Score(value=None, reason=missing)
    whole, values = pooled(tallies), [fold.value if fold else None for fold in folds]
    known = [value for value in values if value is not None]
    return Score(
        value=whole.value,
        sd=float(np.std(known, ddof=1)) if len(known) > 1 else None,
        folds=values,
        reason=whole.reason if whole.value is None else None,
    )


def _found(lists: Mapping[str, Sequence[str]], judged: GradedTruth) -> Found:
    users = [user for user, items in lists.items() for _ in items]
    if not users:
        nowhere = np.zeros(len(judged.grades), np.int64)
        return Found(nowhere, nowhere.astype(float), np.zeros(judged.size, np.int64))
    items = [item for own in lists.values() for item in own]
    run = _pairs(pa.array(users), pa.array(items), -np.arange(len(users), dtype=float))
    return Found.of(run, judged, rated_only=False, depth=None)


def _pairs(users: pa.Array, items: pa.Array, values: Numbers) -> Pairs:
    by_user, by_item = Ids.of(pa.chunked_array([users])), Ids.of(pa.chunked_array([items]))
    return Pairs.of("the hidden data", by_user, by_item, values, str)
