"""Run the measures of `armwise.ranking` on the few rows that count: the judged items found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from armwise.offline.scoring.found import Found, GradedTruth
from armwise.offline.scoring.names import RankMetric
from armwise.offline.scoring.tally import UserScores
from armwise.ranking import LIST_MEASURES
from armwise.ranking.lists import GEOMETRIC_FLOOR
from armwise.ranking.order import Codes, Floats

Columns = Mapping[str, NDArray[np.generic]]


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # One thread adds in one order, so the last digit is the same every time.
    return duckdb.connect(config={"threads": 1})


def select(expressions: Sequence[str], columns: Columns, group_by: str = "") -> list[Floats]:
    """The values of SQL expressions over some columns. NULL comes back as 0."""
    with _database().cursor() as database:
        rows = database.from_arrow(pa.table(dict(columns)))
        listed = ", ".join(
            f"CAST(COALESCE({sql}, 0) AS DOUBLE) AS c{i}" for i, sql in enumerate(expressions)
        )
        result = rows.aggregate(listed, group_by) if group_by else rows.project(listed)
        return [np.asarray(values) for values in result.fetchnumpy().values()]


class ListScorer:
    """Scores runs on the chosen measures of lists. What the runs share is worked out once."""

    def __init__(
        self,
        judged: GradedTruth,
        runs: Sequence[Found],
        metrics: Sequence[RankMetric],
        half_life: float,
    ) -> None:
        self._judged, self._metrics, self._runs = judged, metrics, len(runs)
        self._lists: Columns = {
            "relevant": judged.count(judged.relevant),
            "non_relevant": judged.count(~judged.relevant),
        }
        neutral = 0 if judged.binary else max(judged.liked - 1, 0)
        self._constants = {"neutral": float(neutral), "half_life": float(half_life)}
        self._best: dict[RankMetric, Floats] = {}
        if ideal := self._against("ideal"):
            ranks = replace(judged.grades, values=judged.gains).ranks()
            self._best |= self._totals(ranks.astype(np.int64), ideal)
        if merged := self._against("merged"):
            absent = np.iinfo(np.int64).max
            highest = np.min([np.where(run.ranks > 0, run.ranks, absent) for run in runs], axis=0)
            self._best |= self._totals(np.where(highest == absent, 0, highest), merged)

    def score(self, run: Found) -> dict[RankMetric, UserScores]:
        if not self._metrics:
            return {}
        totals = self._totals(run.ranks, self._metrics)
        columns = {**self._lists, "retrieved": run.retrieved}
        expressions = []
        for i, metric in enumerate(self._metrics):
            measure = LIST_MEASURES[metric.measure]
            columns[f"total{i}"] = totals[metric]
            if measure.against:
                columns[f"best{i}"] = self._best[metric]
            expressions.append(measure.value(metric.cutoff, f"total{i}", f"best{i}"))
        values = select(expressions, columns)
        return {m: self._tally(m, own) for m, own in zip(self._metrics, values, strict=True)}

    def _against(self, kind: str) -> list[RankMetric]:
        return [m for m in self._metrics if LIST_MEASURES[m.measure].against == kind]

    def _tally(self, metric: RankMetric, values: Floats) -> UserScores:
        measure = LIST_MEASURES[metric.measure]
        if measure.needs_negatives and self._judged.unary:
            reason = "it needs items judged not relevant, which clicks or purchases do not have"
            return UserScores.undefined(len(values), reason)
        if measure.against == "merged" and self._runs < 2:
            return UserScores.undefined(len(values), "it needs at least 2 runs")
        if measure.average == "geometric":
            return UserScores(np.log(values.clip(min=GEOMETRIC_FLOOR)), np.ones(len(values)), "exp")
        if measure.average == "pooled":
            best = self._best[metric]
            return UserScores(values * best, best, reason="no grade is above neutral")
        return UserScores.mean_of(values)

    def _totals(self, ranks: Codes, metrics: Sequence[RankMetric]) -> dict[RankMetric, Floats]:
        """Each user's total, if the judged items stand at these ranks."""
        judged = self._judged
        rows = np.flatnonzero(ranks)
        rows = rows[np.argsort(judged.users[rows] << 32 | ranks[rows])]
        users, hit = judged.users[rows], judged.relevant[rows].astype(np.int64)
        counts = np.bincount(users, minlength=judged.size)
        first = (np.cumsum(counts) - counts)[users]
        running = np.cumsum(hit)
        hits = running - (running - hit)[first]
        misses = np.arange(len(rows)) - first - (hits - hit)
        # The other rows add nothing to any measure.
        counted = (hit > 0) | (judged.gains[rows] > 0)
        rows, users = rows[counted], users[counted]
        columns = {
            "list": users,
            "rank": ranks[rows],
            "gain": judged.gains[rows],
            "hit": hit[counted],
            "hits": hits[counted],
            "misses": misses[counted],
            **{name: values[users] for name, values in self._lists.items()},
            **{name: np.full(len(rows), value) for name, value in self._constants.items()},
        }
        aggregates = [LIST_MEASURES[metric.measure].total(metric.cutoff) for metric in metrics]
        lists, *totals = select(["list", *aggregates], columns, group_by="list")
        places = lists.astype(np.int64)
        return {
            metric: np.bincount(places, total, judged.size).astype(float)
            for metric, total in zip(metrics, totals, strict=True)
        }
