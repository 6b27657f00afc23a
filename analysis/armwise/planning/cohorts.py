"""Simulated runs as running totals over the time of entry, and what a look may ask of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from armwise.planning.resampling import Columns, Counts, Resampler
from armwise.planning.timeline import EvenEntry, Timeline, known_by
from armwise.stats.moments import Floats
from armwise.verdict import Subset
from armwise.verdict.observations import ByArm


@dataclass(frozen=True, slots=True)
class Cohorts:
    """Some runs. Arrays are by run, then by the timeline's cut, then by arm."""

    timeline: Timeline
    columns: Columns
    users: Counts
    # The arms that have values, and the sums of their users' columns.
    arms: Sequence[str]
    sums: Floats

    @classmethod
    def draw(
        cls,
        timeline: Timeline,
        columns: Columns,
        sources: Mapping[str, Resampler],
        runs: int,
        rng: np.random.Generator,
    ) -> Self:
        """The same number enter in every run, and are split by the weights."""
        rules = timeline.course.rules
        entering = np.diff(timeline.cuts, prepend=0)
        users = rng.multinomial(entering, list(rules.weights.values()), (runs, len(entering)))
        # Under interleaving every user has a score, which stands under the treatment's name.
        drawn = (
            {rules.treatments[0]: users.sum(axis=-1)}
            if rules.paired
            else dict(zip(rules.weights, np.moveaxis(users, -1, 0), strict=True))
        )
        sums = np.stack([sources[arm].sums(n).cumsum(axis=1) for arm, n in drawn.items()], axis=2)
        for metric, share in timeline.counted.items():
            if share < 1:
                _fix_count(sums[..., columns.of(metric)], np.round(timeline.cuts * share))
        return cls(timeline, columns, users.cumsum(axis=1), list(drawn), sums)


def _fix_count(sums: Floats, expected: Floats) -> None:
    """Scale a metric's sums so that in every run as many users count for it as are expected.

    That leaves each arm's mean as it was drawn, and lets all runs share their costly bounds.
    """
    counted = sums[..., 0]
    shares = counted.cumsum(axis=-1) / np.maximum(counted.sum(axis=-1, keepdims=True), 1)
    fixed = np.diff(np.round(shares * expected[:, None]), prepend=0)
    sums *= (fixed / np.maximum(counted, 1))[..., None]


class RunSoFar(EvenEntry):
    """One run, as it is known at a moment."""

    def __init__(self, cohorts: Cohorts, run: int, at: datetime) -> None:
        super().__init__(cohorts.timeline.course, at)
        self._cohorts, self._run = cohorts, run

    def users(self, subset: Subset) -> Mapping[str, int]:
        """How many entered each arm."""
        first, end = map(self._cohorts.timeline.cut_at, self.span(subset))
        totals = self._cohorts.users[self._run]
        entered = (totals[end] - totals[first]).tolist()
        return dict(zip(self.course.rules.weights, entered, strict=True))

    def measure(self, metrics: Sequence[str], subset: Subset) -> Mapping[str, ByArm]:
        """With open windows as `known_by` has them."""
        cohorts, rules, found = self._cohorts, self.course.rules, {}
        totals = cohorts.sums[self._run]
        for criterion in rules.judged:
            if criterion.metric in metrics:
                known = known_by(rules, criterion, self.at)
                first, end = (cohorts.timeline.cut_at(min(t, known)) for t in self.span(subset))
                found[criterion.metric] = {
                    arm: cohorts.columns.moments(criterion.metric, sums)
                    for arm, sums in zip(cohorts.arms, totals[end] - totals[first], strict=True)
                }
        return found
