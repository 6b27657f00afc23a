"""Trains every recommender on every fold, and ranks them."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.offline.backtesting.answers import Conduct, ask_for_lists, ask_for_predictions
from armwise.offline.backtesting.list_traits import score_traits
from armwise.offline.backtesting.scores import Metrics, Scorer, pooled, score_of
from armwise.offline.recommenders.calling import Trained
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.recommenders.protocol import Factory
from armwise.offline.scoring.significance import compare_runs
from armwise.offline.scoring.tally import UserScores
from armwise.results.backtest import Entry, Gain, Origin, Score


@dataclass(frozen=True)
class Contestant:
    """A factory, and where it came from."""

    factory: Factory
    origin: Origin


class Contest:
    """Collects the folds' scores one fold at a time, so that only one model is in memory."""

    def __init__(
        self,
        data: Interactions,
        contestants: Mapping[str, Contestant],
        metrics: Metrics,
        liked: float | None,
        categories: pa.Table,
    ) -> None:
        self._categories = categories
        self._data, self._contestants, self._metrics = data, contestants, metrics
        self._scorer = Scorer(data, metrics, liked)
        self._conduct = {name: Conduct() for name in contestants}
        # For each fold: recommender -> metric -> tally.
        self._folds: list[dict[str, dict[str, UserScores]]] = []
        self.liked = self._scorer.liked
        self.lists = self.cold_lists = 0

    def run(
        self, train: Interactions, test: Interactions, label: str, progress: Callable[[str], None]
    ) -> None:
        """Train and score everyone on one fold."""
        hidden = self._scorer.pairs(test)
        hopeful = self._scorer.with_something_relevant(hidden)
        users = hopeful.users.to_pylist() if self._metrics.list_length else []
        self.lists += len(users)
        self.cold_lists += sum(user not in train.user_index for user in users)
        tallies: dict[str, dict[str, UserScores]] = {name: {} for name in self._contestants}
        lists = {}
        for name, contestant in self._contestants.items():
            progress(label + name)
            given = train.copy() if contestant.origin == "python" else train
            model, conduct = Trained(name, contestant.factory, given), self._conduct[name]
            conduct.train_seconds.append(model.train_seconds)
            if model.recommends and users:
                lists[name] = ask_for_lists(model, train, users, self._metrics.list_length, conduct)
            if model.predicts and self._metrics.of_ratings:
                predictions = ask_for_predictions(model, train, hidden)
                conduct.predicted += (~np.isnan(predictions)).tolist()
                mean = float(train.matrix.data.mean())
                tallies[name] |= self._scorer.predictions(hidden, predictions, mean)
        if lists and self._metrics.of_lists:
            for name, own in self._scorer.lists(hopeful, lists).items():
                tallies[name] |= own
        if lists and (traits := self._metrics.of_items):
            found = score_traits(traits, lists, train, self._categories, self._data.user_index)
            for name, own in found.items():
                tallies[name] |= own
        self._folds.append(tallies)

    def entries(self, reference: str, seed: int) -> dict[str, Entry]:
        """Everyone's row, best first by the first metric, on which each meets the reference."""
        if self._metrics.list_length and not self.lists:
            raise InputError(
                f"no hidden rating is {self.liked:g} or more, so nothing is relevant: set --liked"
            )
        for name, conduct in self._conduct.items():
            conduct.check(name, self._data)
        lead, about = next(iter(self._metrics.about.items()))
        gains = self._gains(lead, reference, seed)
        entries = {name: self._entry(name, gains.get(name)) for name in self._contestants}
        sign = -1 if about.better == "higher" else 1

        def place(name: str) -> float:
            value = entries[name].scores[lead].value
            return np.inf if value is None else sign * value

        return {name: entries[name] for name in sorted(entries, key=place)}

    def _gains(self, lead: str, reference: str, seed: int) -> dict[str, Gain]:
        tallies = {
            name: pooled(own)
            for name in self._contestants
            if (own := [fold[name][lead] for fold in self._folds if lead in fold[name]])
        }
        if reference not in tallies:
            return {}
        scored = np.any([tally.weights > 0 for tally in tallies.values()], axis=0)
        comparisons = compare_runs(
            {name: {lead: tally.only(scored)} for name, tally in tallies.items()},
            {lead: self._metrics.about[lead]},
            [(name, reference) for name in tallies if name != reference],
            "all",
            seed,
        )
        return {
            one.run: Gain(
                diff=one.diff,
                diff_ci=one.diff_ci,
                p_adjusted=one.p_adjusted or one.p_randomisation_adjusted,
                better=None if one.better is None else one.better == one.run,
            )
            for one in comparisons
        }

    def _entry(self, name: str, gain: Gain | None) -> Entry:
        conduct = self._conduct[name]
        listed = conduct.list_seconds
        return Entry(
            origin=self._contestants[name].origin,
            scores={metric: self._score(name, metric) for metric in self._metrics.about},
            gain=gain,
            train_seconds=statistics.fmean(conduct.train_seconds),
            ms_per_list=1000 * statistics.fmean(listed) if listed else None,
            distinct_items=len(conduct.items) if listed else None,
            fallbacks=conduct.fallbacks,
            empty_lists=conduct.empty,
            filtered_lists=conduct.filtered,
            predicted=statistics.fmean(conduct.predicted) if conduct.predicted else None,
        )

    def _score(self, name: str, metric: str) -> Score:
        lacks = "predicted ratings" if metric in self._metrics.of_ratings else "lists"
        return score_of([fold[name].get(metric) for fold in self._folds], f"there are no {lacks}")
