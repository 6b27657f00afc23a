"""When the data is looked at, and whose. It follows from the calendar, never from a result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

from armwise.results.record import Progress
from armwise.verdict.observations import EntryDay, Observations
from armwise.verdict.rules import Criterion, Rules

DAY = timedelta(days=1)
# A look uses the users who were mature this long before it, so that late events are in.
SETTLING = timedelta(days=2)
# A look has at least a week of entrants, so that it has every weekday.
FIRST_DAYS = 7
LONGEST_REFUND_WAIT = timedelta(days=60)

# By metric, how far the latest look had come. Empty before the first.
Reached = Mapping[str, Progress]


def midnight(day: date) -> datetime:
    """The moment at which a day begins, in UTC."""
    return datetime.combine(day, time(), UTC)


def midnight_from(moment: datetime) -> datetime:
    """The first midnight in UTC that is not before a moment."""
    return midnight((moment.astimezone(UTC) - timedelta.resolution).date()) + DAY


def midnights_after(moment: datetime, until: datetime) -> Iterator[datetime]:
    """Every moment between the two that may be a look."""
    at = midnight_from(moment + timedelta.resolution)
    while at <= until:
        yield at
        at += DAY


@dataclass(frozen=True, slots=True)
class Calendar:
    """The days on which a started test takes entrants, with the pauses as known `at` a moment."""

    rules: Rules
    at: datetime
    refund_wait: timedelta = timedelta()

    @classmethod
    def of(cls, rules: Rules, observed: Observations) -> Self:
        """With the wait for refunds, if money is judged."""
        money = any(criterion.money for criterion in rules.judged)
        return cls(rules, observed.at, observed.refund_wait() if money else timedelta())

    @property
    def start(self) -> datetime:
        assert self.rules.start is not None
        return self.rules.start

    @property
    def plan_is_over(self) -> bool:
        """Whether the last of the plan's entrants could be judged by now."""
        primary = self.rules.primary
        return self.last_entry(primary) + self.delay(primary) <= self.at

    @property
    def soonest_look(self) -> datetime:
        """No look comes before this, whatever the data."""
        primary = self.rules.primary
        return min(self.moment_of(FIRST_DAYS), self.last_entry(primary)) + self.delay(primary)

    def days_by(self, moment: datetime) -> float:
        """The days of entrants from the start up to a moment."""
        paused = (max(min(end, moment) - start, timedelta()) for start, end in self._pauses())
        return max((moment - self.start - sum(paused, timedelta())) / DAY, 0)

    def moment_of(self, days: float) -> datetime:
        """When the test has had so many days of entrants."""
        moment = self.start + days * DAY
        for start, end in self._pauses():
            if start < moment:
                moment += end - start
        return moment

    def last_entry(self, criterion: Criterion) -> datetime:
        """The end of the plan's days, or sooner so that windows end by a planned stop."""
        end, stop = self.moment_of(self.rules.days), self.rules.planned_stop
        return end if stop is None else min(end, stop - criterion.period)

    def delay(self, criterion: Criterion) -> timedelta:
        """From a user's entry until a look may take them."""
        return criterion.period + max(SETTLING, self.refund_wait if criterion.money else SETTLING)

    def cutoffs(self, reached: Reached) -> dict[str, datetime] | None:
        """By metric, the latest entry that a look at this moment takes. None if none is due."""
        rules, cutoffs = self.rules, {}
        latest = self._final_cutoff(reached) or self.at
        for criterion in rules.judged:
            ready = self.at - self.delay(criterion)
            cutoffs[criterion.metric] = min(ready, self.last_entry(criterion), latest)
            # No guardrail is judged on more users than the primary metric.
            latest = cutoffs[rules.primary.metric]
        if self.days_by(latest) < FIRST_DAYS and latest < self.last_entry(rules.primary):
            return None
        # A stop that was not planned cuts windows short, and adds no look.
        if rules.stop and any(cutoffs[c.metric] + c.period > rules.stop for c in rules.judged):
            return None
        return cutoffs if self._is_further(cutoffs, reached) else None

    def share(self, criterion: Criterion, cutoffs: Mapping[str, datetime], users: int) -> float:
        """How much of the plan a metric's users are, by days or by their number."""
        planned = self.rules.planned_users
        end = min(self.last_entry(criterion), self.last_entry(self.rules.primary))
        if cutoffs[criterion.metric] >= end:
            return 1.0
        by_days = self.days_by(cutoffs[criterion.metric]) / max(self.days_by(end), 1e-9)
        return min(max(by_days, users / planned if planned else 0), 1.0)

    def expected_entrants(self, days: Sequence[EntryDay]) -> float:
        """Those so far, and the last week's daily rate for the days that are left."""
        end = self.last_entry(self.rules.primary)
        left = max(self.days_by(end) - self.days_by(self.at), 0)
        expected = self.entrants_by(days, end) + left * self.daily_rate(days)
        return min(expected, self.rules.planned_users or expected)

    def daily_rate(self, days: Sequence[EntryDay]) -> float:
        """Entrants a day, over the last week that was not paused."""
        so_far = self.days_by(self.at)
        recent = min(so_far, FIRST_DAYS)
        before = self.entrants_by(days, self.moment_of(so_far - recent)) if so_far > recent else 0
        return (sum(day.users for day in days) - before) / recent if recent else 0

    def entrants_by(self, days: Sequence[EntryDay], moment: datetime) -> float:
        """The users who had entered by a moment, taking each day's to have come evenly."""
        return sum(d.users * min(max((moment - midnight(d.day)) / DAY, 0), 1) for d in days)

    def paused_share(self, day: date) -> float:
        """How much of a day the test was paused."""
        opens = midnight(day)
        overlaps = (min(end, opens + DAY) - max(start, opens) for start, end in self._pauses())
        return sum(max(overlap / DAY, 0) for overlap in overlaps)

    def _pauses(self) -> list[tuple[datetime, datetime]]:
        pauses: list[tuple[datetime, datetime]] = []
        for pause in sorted(self.rules.pauses, key=lambda pause: pause.start):
            start = max(pause.start, pauses[-1][1] if pauses else self.start)
            if start < (end := min(pause.end or self.at, self.at)):
                pauses.append((start, end))
        return pauses

    def _final_cutoff(self, reached: Reached) -> datetime | None:
        primary = reached.get(self.rules.primary.metric)
        return primary.cutoff if primary and primary.share >= 1 else None

    def _is_further(self, cutoffs: Mapping[str, datetime], reached: Reached) -> bool:
        """A pause adds no days, and a longer wait for refunds takes some away."""
        if not reached:
            return True
        if any(cutoffs[metric] < reached[metric].cutoff for metric in cutoffs):
            return False
        return any(
            self.days_by(cutoffs[c.metric]) > self.days_by(reached[c.metric].cutoff)
            or self.share(c, cutoffs, 0) == 1 > reached[c.metric].share
            for c in self.rules.judged
        )


def next_look(calendar: Calendar, reached: Reached) -> datetime | None:
    """The first look after the calendar's moment. A pause under way is taken to last."""
    rules = calendar.rules
    furthest = max(calendar.at, calendar.start) + max(map(calendar.delay, rules.judged))
    for at in midnights_after(calendar.at, furthest + (FIRST_DAYS + 1) * DAY):
        if Calendar(rules, at, calendar.refund_wait).cutoffs(reached):
            return at
    return None
