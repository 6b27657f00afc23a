"""The calendar of an experiment whose users enter at an even pace."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from armwise.verdict import Calendar, Criterion, Rules
from armwise.verdict.outlook import last_entry, last_look
from armwise.verdict.schedule import DAY


@dataclass(frozen=True)
class Course:
    """Who enters when, and whom the last look takes."""

    rules: Rules
    # Users a day.
    pace: float

    @cached_property
    def calendar(self) -> Calendar:
        """It has no pauses, and does not wait for refunds."""
        assert self.rules.start is not None
        return Calendar(self.rules, self.rules.start)

    @cached_property
    def last_entry(self) -> datetime:
        """The latest entry that the last look takes."""
        return last_entry(self.calendar, self._filled)

    @property
    def cut_short_by(self) -> Literal["longest_plan", "stop"] | None:
        """What keeps some metric from having all of the plan's users or days."""
        wanted = self._filled or self.calendar.moment_of(self.rules.days)
        if any(self.calendar.last_entry(criterion) < wanted for criterion in self.rules.judged):
            return "stop"
        return "longest_plan" if self.rules.planned_users and not self._filled else None

    @property
    def last_look(self) -> datetime:
        """The verdict comes by then."""
        return last_look(self.calendar, self.last_entry)

    @property
    def days(self) -> float:
        """The days of entrants that the last look takes."""
        return self.calendar.days_by(self.last_entry)

    @property
    def users(self) -> int:
        """The users that the last look takes."""
        return self.entered_by(self.last_entry)

    def users_for(self, criterion: Criterion) -> int:
        """Of those, the ones whose period for a metric ends before a stop."""
        return self.entered_by(min(self.last_entry, self.calendar.last_entry(criterion)))

    def entered_by(self, moment: datetime) -> int:
        """Users go on entering after the plan's end, until a stop."""
        end = min(moment, self.rules.stop or moment)
        return max(round(self.pace * ((end - self.calendar.start) / DAY)), 0)

    @property
    def _filled(self) -> datetime | None:
        """When the planned users are in, if that is within the days that they may take."""
        if self.rules.planned_users is None:
            return None
        # `entered_by` rounds, so the last user is in up to half a step early.
        days = (self.rules.planned_users - 0.499) / self.pace
        return self.calendar.moment_of(days) if days <= self.rules.days else None
