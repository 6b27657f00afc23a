"""All that the statistics know of one arm and one metric.

Each user has a numerator `numer` and a denominator `denom` (1 for a plain mean), and the same two
from before exposure as their covariates. The metric is Σ numer ÷ Σ denom.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
# Names of variables. It stands for the sum, over users, of their product.
Term = tuple[str, ...]

_NAMES = ("numer", "denom", "numer_covariate", "denom_covariate")
_DEFAULTS = (0.0, 1.0, 0.0, 1.0)
# What is left of a subtraction is rounding error when it is this small beside its operands.
_ROUNDING = 1e-12


def terms(variables: Container[str], *, skew: bool = False) -> tuple[Term, ...]:
    """The sums that a query must return for `Moments.from_sums`, of a metric's variables."""
    names = [name for name in _NAMES if name in variables]
    return (
        *((name,) for name in names),
        *combinations_with_replacement(names, 2),
        *(combinations_with_replacement(names, 3) if skew else ()),
    )


@dataclass(frozen=True, eq=False, slots=True)
class Moments:
    """Means and central sums, which stay accurate when pooled where raw power sums would not."""

    n: int
    # In the order of _NAMES.
    means: Floats
    squares: Floats
    # Zeros, which is to say no skew, where the query did not ask for them.
    cubes: Floats

    @classmethod
    def empty(cls) -> Self:
        """No users."""
        return cls(0, np.array(_DEFAULTS), np.zeros((4, 4)), np.zeros((4, 4, 4)))

    @classmethod
    def from_summary(cls, n: int, mean: float, variance: float) -> Self:
        """A plain mean known only by its count, mean and sample variance."""
        squares = np.zeros((4, 4))
        squares[0, 0] = variance * max(n - 1, 0)
        return cls(n, np.array((mean, *_DEFAULTS[1:])), squares, np.zeros((4, 4, 4)))

    @classmethod
    def from_arrays(
        cls,
        numer: ArrayLike,
        denom: ArrayLike | None = None,
        numer_covariate: ArrayLike | None = None,
        denom_covariate: ArrayLike | None = None,
    ) -> Self:
        """From one value of each variable per user."""
        n = np.size(numer)
        if n == 0:
            return cls.empty()
        means, centred = np.array(_DEFAULTS), np.zeros((4, n))
        for row, column in enumerate((numer, denom, numer_covariate, denom_covariate)):
            if column is not None:
                values = np.asarray(column, dtype=float)
                # Measured from one of the values, a constant has a variance of exactly 0.
                shifted = values - values[0]
                means[row] = values.mean() if shifted.any() else values[0]
                centred[row] = shifted - shifted.mean()
        cubes = np.zeros((4, 4, 4))
        for row in np.flatnonzero(centred.any(axis=1)).tolist():
            cubes[row] = (centred * centred[row]) @ centred.T
        return cls(n, means, centred @ centred.T, cubes)

    @classmethod
    def from_sums(
        cls, n: int, sums: Mapping[Term, float], shift: Mapping[str, float] | None = None
    ) -> Self:
        """From the sums that `terms` names, taken after `shift` was subtracted from each value."""
        if n == 0:
            return cls.empty()
        totals = np.array([*sums.values(), 0.0], dtype=float)
        first, second, third = (totals[places] for places in _places(tuple(sums)))
        origin = np.array(
            [
                (shift or {}).get(name, 0.0) if (name,) in sums else default
                for name, default in zip(_NAMES, _DEFAULTS, strict=True)
            ]
        )
        offset = first / n
        squares = second - n * np.outer(offset, offset)
        varies = np.diag(squares) > _ROUNDING * np.diag(second)
        squares *= np.outer(varies, varies)
        if ("numer", "numer", "numer") in sums:
            third -= _cubes_about(n, offset, squares)
            third *= _cube(varies.astype(float))
        return cls(n, origin + offset, squares, third)

    def __add__(self, other: "Moments") -> "Moments":
        """Both sets of users together, by the parallel-axis rule for each order."""
        if not (self.n and other.n):
            return self if self.n else other
        n = self.n + other.n
        gap = other.means - self.means
        gap[np.abs(gap) <= _ROUNDING * np.abs(self.means)] = 0
        mine, theirs = -gap * (other.n / n), gap * (self.n / n)
        return Moments(
            n,
            self.means - mine,
            self.squares + other.squares + np.outer(gap, gap) * (self.n * other.n / n),
            self.cubes
            + other.cubes
            + _cubes_about(self.n, mine, self.squares)
            + _cubes_about(other.n, theirs, other.squares),
        )

    def scaled(self, factor: float) -> "Moments":
        """With every user's numerator multiplied."""
        by = np.array((factor, 1.0, 1.0, 1.0))
        return Moments(
            self.n, self.means * by, self.squares * np.outer(by, by), self.cubes * _cube(by)
        )

    @property
    def total(self) -> float:
        """The sum of the numerators."""
        return float(self.n * self.means[0])

    @property
    def value(self) -> float | None:
        """The metric, or None with no users or a denominator of 0."""
        return float(self.means[0] / self.means[1]) if self.n and self.means[1] else None

    @property
    def value_before(self) -> float | None:
        """The covariate, or None as for `value`."""
        return float(self.means[2] / self.means[3]) if self.n and self.means[3] else None

    @property
    def variance(self) -> float:
        """The sample variance of one user's part in the metric."""
        return self.variance_of(self.gradient)

    @property
    def gradient(self) -> Floats:
        """The weights that make the ratio linear in a user's values: the delta method."""
        value = self.value
        return np.zeros(4) if value is None else np.array((1, -value, 0, 0)) / self.means[1]

    @property
    def gradient_before(self) -> Floats:
        """As `gradient`, for the covariate."""
        value = self.value_before
        return np.zeros(4) if value is None else np.array((0, 0, 1, -value)) / self.means[3]

    def variance_of(self, weights: Floats) -> float:
        """The sample variance of a weighted sum of a user's four values."""
        spread = float(weights @ self.squares @ weights)
        scale = float(weights**2 @ self.squares.diagonal())
        return spread / (self.n - 1) if self.n > 1 and spread > _ROUNDING * scale else 0.0

    @property
    def skewness(self) -> float:
        """The skewness of one user's part in the metric."""
        return self.skewness_of(self.gradient)

    def skewness_of(self, weights: Floats) -> float:
        """The skewness of a weighted sum of a user's four values."""
        variance = self.variance_of(weights)
        if variance == 0:
            return 0.0
        weights = weights / np.sqrt(variance * (self.n - 1) / self.n)
        return float(self.cubes @ weights @ weights @ weights) / self.n


def pool(parts: Iterable[Moments]) -> Moments:
    """All of the parts' users together."""
    return sum(parts, Moments.empty())


@cache
def _places(given: tuple[Term, ...]) -> tuple[NDArray[np.intp], ...]:
    """For each order, where each product of variables is among the sums: -1 if it is not."""
    place = {tuple(sorted(term)): number for number, term in enumerate(given)}
    return tuple(
        np.reshape(
            [place.get(tuple(sorted(term)), -1) for term in product(_NAMES, repeat=order)],
            (4,) * order,
        )
        for order in (1, 2, 3)
    )


def _cube(vector: Floats) -> Floats:
    return vector[:, None, None] * vector[:, None] * vector


def _cubes_about(n: int, offset: Floats, squares: Floats) -> Floats:
    """What central sums of cubes gain when taken about a point `offset` below the mean."""
    mixed = offset[:, None, None] * squares
    return mixed + mixed.transpose(1, 0, 2) + mixed.transpose(2, 1, 0) + n * _cube(offset)
