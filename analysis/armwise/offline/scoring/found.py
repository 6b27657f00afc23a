"""Which judged items each run found, and where: all that the measures of lists need of a run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armwise.offline.scoring.pairs import Mask, Pairs, places_in
from armwise.offline.scoring.results import Coverage
from armwise.ranking.order import Codes, Floats


@dataclass(frozen=True)
class GradedTruth:
    """The truth as the measures see it."""

    grades: Pairs
    liked: float
    binary: bool
    unary: bool

    @cached_property
    def users(self) -> Codes:
        return self.grades.user_codes

    @cached_property
    def relevant(self) -> Mask:
        return self.grades.values >= self.liked

    @cached_property
    def gains(self) -> Floats:
        return self.relevant.astype(float) if self.binary else self.grades.values.clip(min=0)

    @property
    def size(self) -> int:
        return len(self.grades.users)

    def count(self, rows: Mask) -> Codes:
        """How many of these judgements each user has."""
        return np.bincount(self.users[rows], minlength=self.size)


@dataclass(frozen=True)
class Found:
    """One run, with an entry for each judgement and each user of the truth."""

    # The judged item's rank, or 0 where the list lacks it, and its score.
    ranks: Codes
    scores: Floats
    # The length of the user's list.
    retrieved: Codes
    users_not_in_truth: int = 0

    @classmethod
    def of(cls, run: Pairs, judged: GradedTruth, rated_only: bool, depth: int | None) -> "Found":
        rows = run.rows_of(judged.grades)
        if rated_only:
            rated = np.zeros(len(run), bool)
            rated[rows[rows >= 0]] = True
            run = run.only(rated)
            rows = run.rows_of(judged.grades)
        held = rows >= 0
        ranks, scores = np.zeros(len(rows), np.int64), np.zeros(len(rows))
        ranks[held], scores[held] = run.ranks()[rows[held]], run.values[rows[held]]
        if depth is not None:
            ranks[ranks > depth] = 0
        users = places_in(run.users, judged.grades.users)
        retrieved = np.where(users >= 0, run.lengths[users], 0).clip(0, depth)
        return cls(ranks, scores, retrieved, len(run.users) - int((users >= 0).sum()))

    def within(self, cutoff: int | None) -> Mask:
        """The judgements whose item stands at or above the cut-off."""
        return self.ranks > 0 if cutoff is None else (self.ranks > 0) & (self.ranks <= cutoff)

    def coverage(self) -> Coverage:
        def unjudged(cutoff: int | None) -> float | None:
            results = self.retrieved.clip(0, cutoff).sum()
            return float(1 - self.within(cutoff).sum() / results) if results else None

        return Coverage(
            users_without_results=int((self.retrieved == 0).sum()),
            users_not_in_truth=self.users_not_in_truth,
            unjudged=unjudged(None),
            unjudged_at_10=unjudged(10),
        )
