"""What all runs of a simulation share: the looks, whom each takes, and its bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Self

import numpy as np

from armwise.errors import InputError
from armwise.planning.course import Course
from armwise.planning.resampling import Counts
from armwise.stats import Moments
from armwise.verdict import Criterion, Observations, Rules, Subset, take_look
from armwise.verdict.findings import Bounds
from armwise.verdict.looks import bounds_at
from armwise.verdict.observations import ByArm, EntryDay
from armwise.verdict.schedule import FIRST_DAYS, Reached, midnights_after


def known_by(rules: Rules, criterion: Criterion, at: datetime) -> datetime:
    """At a moment, as much is known as from the whole windows of those who had entered by this.

    Events are taken to fall evenly over a window, so the open ones are half full on average.
    """
    open_part = 1 if criterion.mature_only else 0 if criterion.of_service else 0.5
    return min(at, rules.stop or at) - open_part * criterion.period


class EvenEntry(Observations):
    """A faultless log of users who enter as the course has it."""

    def __init__(self, course: Course, at: datetime) -> None:
        self.course, self.at = course, at

    def entry_days(self) -> Sequence[EntryDay]:
        """Each day on which anyone entered, in order."""
        edges = [self.course.calendar.start, *midnights_after(self.course.calendar.start, self.at)]
        totals = pairwise(map(self.course.entered_by, edges))
        days = zip(edges, totals, strict=False)
        return [EntryDay(day.date(), end - first) for day, (first, end) in days if end > first]

    def span(self, subset: Subset) -> tuple[datetime, datetime]:
        """The moments between which a subset's users entered."""
        end = min(subset.entered_by or self.at, self.at)
        return min(subset.entered_after or self.course.calendar.start, end), end


class _NoOutcomes(EvenEntry):
    """The expected users, all with one value. Every look is taken, as none can decide."""

    def __init__(self, course: Course, at: datetime, counted: Mapping[str, float]) -> None:
        super().__init__(course, at)
        self._counted = counted

    def users(self, subset: Subset) -> Mapping[str, int]:
        first, end = map(self.course.entered_by, self.span(subset))
        weights = self.course.rules.weights
        totals = np.round((end - first) * np.cumsum(list(weights.values()))).astype(int)
        return dict(zip(weights, np.diff(totals, prepend=0).tolist(), strict=True))

    def measure(self, metrics: Sequence[str], subset: Subset) -> Mapping[str, ByArm]:
        users, control = sum(self.users(subset).values()), self.course.rules.control
        return {
            metric: {control: Moments.from_summary(round(users * self._counted[metric]), 0, 0)}
            for metric in metrics
        }


@dataclass(frozen=True, slots=True)
class Timeline:
    """A course's looks. Runs are drawn in cohorts, which lie between one cut and the next."""

    course: Course
    # By metric, the share of users who count for it.
    counted: Mapping[str, float]
    times: list[datetime]
    progress: list[Reached]
    bounds: list[Bounds]
    # Every number of entrants at which a look may ask for sums, rising from 0.
    cuts: Counts

    @classmethod
    def of(cls, course: Course, counted: Mapping[str, float]) -> Self:
        """Found by taking the looks, so that they are those of a real test."""
        rules, calendar = course.rules, course.calendar
        times, progress, bounds = [], list[Reached](), []
        moments = [calendar.start, calendar.moment_of(FIRST_DAYS)]
        for at in midnights_after(calendar.start, course.last_look):
            moments.append(at)
            if taken := take_look(rules, progress, _NoOutcomes(course, at, counted)):
                times.append(at)
                progress.append(taken.progress)
                bounds.append(bounds_at(rules, progress))
                moments += [one.cutoff for one in taken.progress.values()]
                moments.append(known_by(rules, rules.primary, at))
        if not times:
            raise InputError("nobody would enter in the plan's days: give more --daily-users")
        cuts = np.unique([course.entered_by(moment) for moment in moments])
        return cls(course, counted, times, progress, bounds, cuts)

    def cut_at(self, moment: datetime) -> int:
        """The place among the cuts of those who had entered by a moment."""
        return int(self.cuts.searchsorted(self.course.entered_by(moment), side="right")) - 1

    def cuts_for(self, metric: str) -> list[int]:
        """By look, the place of the users that it takes for a metric."""
        return [self.cut_at(reached[metric].cutoff) for reached in self.progress]
