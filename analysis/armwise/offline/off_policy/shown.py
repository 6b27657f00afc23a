"""A log as the estimators see it, and a policy's choices on that log."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix

from armwise.offline.recommenders.interactions import Indices, Numbers
from armwise.results.policy import Unit


class Occasion(NamedTuple):
    """What a policy may base a slate on. `candidates` is None where the log does not say."""

    user: str | None
    request: str | None
    candidates: tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class Shown:
    """One row per item shown. `occasion`, `item` and `cluster` are codes; positions start at 0."""

    source: str
    reward_name: str
    unit: Unit
    occasions: list[Occasion]
    item_ids: list[str]
    occasion: Indices
    cluster: Indices
    position: Indices
    item: Indices
    propensity: Numbers
    reward: Numbers
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.reward)

    @property
    def has_candidates(self) -> bool:
        """Whether the log says what else each slate could have held."""
        return self.occasions[0].candidates is not None

    @property
    def clusters(self) -> int:
        """How many independent units the rows fall into."""
        return int(self.cluster.max()) + 1


class ItemChances(NamedTuple):
    """A policy's chance of each item (columns) in each distinct case, and each row's case."""

    chances: csr_matrix
    case: Indices


@dataclass(frozen=True, eq=False)
class Choices:
    """A policy's chance of showing each row's item there, and its other chances if known."""

    chance: Numbers
    spread: ItemChances | None = None
    # The share of its choices that the log could not have shown.
    unsupported: float = 0.0

    @classmethod
    def of(cls, shown: Shown, spread: ItemChances) -> "Choices":
        """From the whole distribution."""
        return cls(np.asarray(spread.chances[spread.case, shown.item]).ravel(), spread)


class NoSupportError(Exception):
    """The log cannot say what a policy would have earned. The message says why."""
