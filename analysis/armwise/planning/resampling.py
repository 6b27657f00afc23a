"""Samples of any size from a population, at a cost that barely grows with their size."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from armwise.planning.population import Outcomes
from armwise.stats import Moments, Term, terms
from armwise.stats.moments import Floats

# The users in a population that is resampled.
ROWS = 2**18
_BASE = 16
_BLOCKS = 2**15

Counts = NDArray[np.int64]


class Resampler:
    """Sums each column over users drawn with replacement.

    It keeps ready-made blocks of 1, 16, 256… users, and builds a sample from them digit by
    digit. Each block of one size goes equally often into those of the next, so means are exact,
    and unlike a normal approximation it keeps the rare large values.
    """

    def __init__(self, users: Floats, rng: np.random.Generator) -> None:
        assert len(users) == ROWS
        self._rng = rng
        self._blocks = [users]

    def sums(self, counts: Counts) -> Floats:
        """One row of sums for each entry of `counts`, from that many fresh users."""
        total = np.zeros((counts.size, self._blocks[0].shape[1]))
        left, size = counts.ravel(), 0
        while left.any():
            blocks = self._blocks_of(size)
            left, digits = np.divmod(left, _BASE)
            for drawn in range(digits.max()):
                needs = np.flatnonzero(digits > drawn)
                total[needs] += blocks[self._rng.integers(len(blocks), size=len(needs))]
            size += 1
        return total.reshape(*counts.shape, -1)

    def _blocks_of(self, size: int) -> Floats:
        if size == len(self._blocks):
            smaller = self._blocks[-1]
            rounds = range(_BLOCKS * _BASE // len(smaller))
            order = np.concatenate([self._rng.permutation(len(smaller)) for _ in rounds])
            larger = np.zeros((_BLOCKS, smaller.shape[1]))
            for rows in order.reshape(_BASE, _BLOCKS):
                larger += smaller[rows]
            self._blocks.append(larger)
        return self._blocks[size]


class Columns:
    """Lays metrics out as the columns that a query would sum, and reads such sums back."""

    def __init__(self, metrics: Mapping[str, Outcomes]) -> None:
        self._terms: dict[str, tuple[Term, ...]] = {}
        self._first: dict[str, int] = {}
        self.width = 0
        for name, outcomes in metrics.items():
            variables = ("numer", "denom", "numer_covariate")
            asked = terms([v for v in variables if getattr(outcomes, v) is not None], skew=True)
            self._terms[name], self._first[name] = asked, self.width
            self.width += 1 + len(asked)

    def of_users(self, metrics: Mapping[str, Outcomes]) -> Floats:
        """A row per user: for each metric, whether they count, then each term's product."""
        columns = []
        for name, asked in self._terms.items():
            counted, variables = metrics[name].counted.astype(float), metrics[name].variables
            columns.append(counted)
            columns += [counted * np.prod([variables[v] for v in term], axis=0) for term in asked]
        return np.column_stack(columns)

    def of(self, metric: str) -> slice:
        """A metric's columns. The first says whether the user counts."""
        return slice(self._first[metric], self._first[metric] + 1 + len(self._terms[metric]))

    def means(self, metric: str, sums: Floats) -> Callable[..., Floats]:
        """For arrays of sums: gives the mean, over users, of the product of some variables."""
        own, asked = sums[..., self.of(metric)], self._terms[metric]
        places = {tuple(sorted(term)): place for place, term in enumerate([(), *asked])}

        def mean(*names: str) -> Floats:
            # Where the metric lacks them, the denominator is 1 and the history 0.
            term = tuple(sorted(name for name in names if name != "denom" or ("denom",) in places))
            return (own[..., places[term]] if term in places else 0) / own[..., 0]

        return mean

    def moments(self, metric: str, sums: Floats) -> Moments:
        """One metric's moments, from the sum of some users' rows."""
        n, *totals = sums[self.of(metric)].tolist()
        return Moments.from_sums(round(n), dict(zip(self._terms[metric], totals, strict=True)))


def fill(users: int, rng: np.random.Generator) -> Counts:
    """`ROWS` positions among this many users, each used as nearly equally often as can be."""
    return np.resize(rng.permutation(users), ROWS)
