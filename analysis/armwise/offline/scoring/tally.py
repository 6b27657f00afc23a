"""A metric by user, in the one form that averages and comparisons need."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from armwise.offline.scoring.pairs import Mask
from armwise.offline.scoring.results import Scores
from armwise.ranking.order import Floats


@dataclass(frozen=True)
class UserScores:
    """A metric that is the sum of `totals` over the sum of `weights`, each with an entry a user.

    A plain mean over users has weights of 1. A user for whom it is undefined has two zeros.
    """

    totals: Floats
    weights: Floats
    # Applied to the ratio: a root for RMSE, and exp for a geometric mean.
    then: Literal["root", "exp"] | None = None
    # Why there is no value, should every weight be 0.
    reason: str = "no user has a value"
    # Each user's own value, where their entries are only their part in a value of all users.
    own: Floats | None = None

    @classmethod
    def mean_of(cls, values: Floats, reason: str = reason) -> "UserScores":
        """The mean over the users whose value is not NaN."""
        known = ~np.isnan(values)
        return cls(np.where(known, values, 0.0), known.astype(float), reason=reason)

    @classmethod
    def undefined(cls, users: int, reason: str) -> "UserScores":
        return cls(np.zeros(users), np.zeros(users), reason=reason)

    def finish(self, totals: Floats, weights: Floats) -> Floats:
        """The metric from sums of totals and of weights. It is NaN where nothing weighs."""
        ratios = totals / np.where(weights > 0, weights, np.nan)
        if self.then is None:
            return ratios
        return np.sqrt(ratios.clip(min=0)) if self.then == "root" else np.exp(ratios)

    @property
    def value(self) -> float | None:
        value = float(self.finish(self.totals.sum(), self.weights.sum()))
        return None if np.isnan(value) else value

    @property
    def by_user(self) -> Floats:
        return self.finish(self.totals, self.weights) if self.own is None else self.own

    def only(self, users: Mask) -> "UserScores":
        own = None if self.own is None else self.own[users]
        return replace(self, totals=self.totals[users], weights=self.weights[users], own=own)


# Run -> metric -> its tally.
Tallies = Mapping[str, Mapping[str, UserScores]]


def scores_of(tallies: Tallies) -> Scores:
    return {run: {m: tally.value for m, tally in own.items()} for run, own in tallies.items()}


def reasons_of(tallies: Tallies) -> dict[str, dict[str, str]]:
    return {
        run: {metric: tally.reason for metric, tally in own.items() if tally.value is None}
        for run, own in tallies.items()
    }


def values_by_user(tallies: Tallies) -> dict[str, dict[str, list[float | None]]]:
    return {
        run: {metric: _listed(tally.by_user) for metric, tally in own.items()}
        for run, own in tallies.items()
    }


def _listed(values: Floats) -> list[float | None]:
    listed: list[float | None] = values.tolist()
    for index in np.flatnonzero(np.isnan(values)):
        listed[index] = None
    return listed
