"""Finds the days on which events went missing, in one arm or in all."""

import math
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from armwise.stats import normal_bound
from armwise.stats.counts import SMALL
from armwise.stats.moments import Floats
from armwise.verdict.observations import DailyCounts, EntryDay
from armwise.verdict.schedule import DAY, SETTLING, Calendar, midnight

_LONGEST_RUN = 14
# Many runs are tried, so this chance is split over the days and arms. Five weeks give z = 3.7.
_BY_CHANCE, _USUAL_DAYS = 0.0075, 35
# How many standard errors short a run of nearly empty days must be.
_LEAST_Z = 4
_LEAST_ODDS_RATIO = 1.25
_MOST_RUNS = 5
# A control with no event at all is in doubt where it should have had this many.
_MANY = 30
# A day with less than this share of its expected events is a gap, unless its weekday is always low.
_GAP, _LOW_WEEKDAY = 0.2, 0.4

Days = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Gap:
    """A run of days with too few events of a type or, in one arm, too many."""

    event_type: str
    first: date
    last: date
    # None if it is in all arms.
    arm: str | None = None
    surge: bool = False
    # The days on the other side, if the data cannot tell which side is at fault.
    other_side: tuple[date, date] | None = None


class GapFinder:
    """Looks at one type's counts on the days that are over, and whose late events are in."""

    def __init__(self, counts: DailyCounts, entry: list[EntryDay], calendar: Calendar) -> None:
        end = min(calendar.at - SETTLING, calendar.rules.stop or calendar.at)
        days = max((end - midnight(counts.first_day)) // DAY, 0)
        if calendar.rules.drops:
            counts, entry = _without_dropped_arms(counts, entry, calendar)
        self._counts, self._arms = counts, list(counts.events)
        self._user_days = user_days(counts, entry, days)
        # By arm, day and age.
        self._events = np.zeros((len(self._arms), *self._user_days.shape))
        for events, given in zip(self._events, counts.events.values(), strict=True):
            part = given[:days, : events.shape[1]]
            events[: len(part), : part.shape[1]] = part
        self._weights = np.array([calendar.rules.weights.get(arm, 0) for arm in self._arms])
        self._running = np.ones(days, dtype=bool)
        if calendar.rules.pauses:
            self._running &= (
                np.array([calendar.paused_share(self._day(n)) for n in range(days)]) <= 0.5
            )
        if calendar.rules.lowerings:
            self._running &= np.array([self._kept(n, calendar) > 0.5 for n in range(days)], bool)

    def _kept(self, day: int, calendar: Calendar) -> float:
        """About the share of a day's users who still had their arm, once `traffic` was lowered."""
        opens = midnight(self._day(day))
        earliest = opens - self._counts.ages[1] * DAY
        # A time with no traffic at all is a pause.
        lowerings = (one for one in calendar.rules.lowerings if one.kept)
        return math.prod(one.kept for one in lowerings if earliest < one.start < opens + DAY)

    def in_one_arm(self) -> list[Gap]:
        """Runs of days on which the split between the arms differs from that of the other days."""
        gaps: list[Gap] = []
        left = self._running.copy()
        while len(gaps) < _MOST_RUNS and (found := self._strongest_run(left)):
            arm, first, end = found
            run = left & _between(first, end, len(left))
            gap, run = self._describe(arm, run, left & ~run)
            gaps.append(gap)
            left &= ~run
        return gaps or self._dips()

    def throughout(self, arm: str) -> list[Gap]:
        """All days, if an arm has never had an event while the others have had many."""
        number, totals = self._arms.index(arm), self._events.sum(axis=(1, 2))
        odds = _ratio(self._weights[number], self._weights.sum() - self._weights[number])
        if totals[number] or totals.sum() * odds < _MANY * self._counts.clustering:
            return []
        return [Gap(self._counts.event_type, *self._ends(np.ones_like(self._running)), arm)]

    def in_all_arms(self) -> list[Gap]:
        """Runs of days with next to none of the events that users of those ages have otherwise."""
        # In a pause no list is served, but orders go on.
        watched = self._running | (self._counts.event_type == "conversion")
        events = self._events.sum(axis=0) * watched[:, None]
        at_risk = self._user_days * watched[:, None]
        elsewhere = _ratio(events.sum(axis=0) - events, at_risk.sum(axis=0) - at_risk)
        seen, expected = events.sum(axis=1), (at_risk * elsewhere).sum(axis=1)
        low = seen < _GAP * expected
        low &= ~_quiet_weekdays(seen, expected, low)
        gaps = []
        for first, end in runs_of(low):
            scale = _ratio(at_risk[first:end].sum(axis=0), at_risk[~low].sum(axis=0))
            usual = events[~low].sum(axis=0)
            # The expected number is itself an estimate, from the other days' events.
            variance = (scale + scale**2) @ usual * self._counts.clustering
            if scale @ usual - seen[first:end].sum() > _LEAST_Z * math.sqrt(variance):
                gaps.append(Gap(self._counts.event_type, self._day(first), self._day(end - 1)))
        return gaps

    def _strongest_run(self, days: Days) -> tuple[int, int, int] | None:
        """Mantel and Haenszel's test of each arm on each run, with users' ages as the strata."""
        if len(self._arms) < 2 or days.sum() < 2:
            return None
        sums = np.cumsum(self._events * days[:, None], axis=1)
        sums = np.concatenate([np.zeros_like(sums[:, :1]), sums], axis=1)
        firsts, ends = np.triu_indices(len(days) + 1, 1)
        # A feed that breaks may stay broken, so a run up to the last day can be of any length.
        tried = (ends - firsts <= _LONGEST_RUN) | (ends == np.flatnonzero(days)[-1] + 1)
        tried &= days[firsts] & days[ends - 1]
        firsts, ends = firsts[tried], ends[tried]
        total = sums[:, -1].sum(axis=0)
        in_run = sums.sum(axis=0)[ends] - sums.sum(axis=0)[firsts]
        weight = _ratio(np.ones_like(total), total)
        tested = sums[:1] if len(sums) == 2 else sums
        strongest = normal_bound(_BY_CHANCE / (max(len(days), _USUAL_DAYS) * len(tested)))
        found = None
        for arm, own in enumerate(tested):
            own_run, own_total = own[ends] - own[firsts], own[-1]
            agree = (own_run * (total - own_total - in_run + own_run)) @ weight
            differ = ((in_run - own_run) * (own_total - own_run)) @ weight
            spread = _ratio(own_total * (total - own_total), total**2 * np.maximum(total - 1, 0))
            variance = (in_run * (total - in_run)) @ spread
            variance *= self._clustering(arm, days, ends - firsts)
            z = np.abs(_ratio(agree - differ, np.sqrt(np.maximum(variance, 0))))
            z *= np.maximum(agree, differ) > _LEAST_ODDS_RATIO * np.minimum(agree, differ)
            best = int(z.round(9).argmax())
            if z[best] > strongest:
                strongest, found = float(z[best]), (arm, int(firsts[best]), int(ends[best]))
        return found

    def _clustering(self, arm: int, days: Days, lengths: NDArray[np.intp]) -> Floats:
        """How much more the split varies, in runs of these lengths, than that of lone events.

        One day holds only those of a user's events that come in a burst, which shows in how the
        split scatters from day to day. A run of over a week is taken to hold them all.
        """
        own, total = self._events[arm, days], self._events[:, days].sum(axis=0)
        share = _ratio(own.sum(axis=0), total.sum(axis=0))
        alone = (share * (1 - share) * total * (1 - _ratio(total, total.sum(axis=0)))).sum()
        scatter = _ratio(((own - share * total) ** 2).sum(), alone)
        most = self._counts.clustering
        return np.interp(lengths, (1, 8), (min(max(float(scatter), 1), most), most))

    def _dips(self) -> list[Gap]:
        """Runs on which an arm has next to nothing, beside the other arms and the days around.

        Where users enter at once, as for a mailing, no other day has users of the same age. At the
        start or the end of their windows such a run may be the arm's effect, and is left alone.
        """
        daily, gaps = self._events.sum(axis=2), []
        for arm, own in enumerate(daily):
            odds = _ratio(self._weights[arm], self._weights.sum() - self._weights[arm])
            fair = (daily.sum(axis=0) - own) * odds
            for first, end in runs_of(self._running & (own < _GAP * fair)):
                around = min(own[first - 1], own[end]) if first > 0 and end < len(own) else 0
                seen, expected = own[first:end].sum(), fair[first:end].sum()
                error = math.sqrt(expected * (1 + odds) * self._counts.clustering)
                # A weak arm has empty days by chance, so its own pace must promise several events.
                usual = around * (end - first)
                if usual >= SMALL and seen < _GAP * usual and expected - seen > _LEAST_Z * error:
                    days = self._day(first), self._day(end - 1)
                    gaps.append(Gap(self._counts.event_type, *days, self._arms[arm]))
        return gaps

    def _describe(self, tested: int, run: Days, rest: Days) -> tuple[Gap, Days]:
        """Name the arm that moved furthest from what its users do on other days, and the days."""
        arm, moved = self._furthest(tested, run, rest)
        other_side = None
        rest = rest & self._events.any(axis=(0, 2))
        before = rest & (np.arange(len(rest)) < np.flatnonzero(run)[0])
        sides = sorted((before, rest & ~before), key=lambda side: self._events[:, side].sum())
        if moved > 0 and self._imbalance(arm, rest) > self._imbalance(arm, run):
            # The arms agree on what looks like a surge, so it is the other days that are short.
            rest = sides[1]
        if not (sides[0] & rest).any():
            # The days before a moment differ from those after it. Events go missing more often
            # than they are made up, so the side with fewer is named. The other is doubted too if
            # that is where the arms differ more.
            if moved > 0:
                run, rest, moved = rest, run, -moved
            if self._imbalance(arm, rest) > self._imbalance(arm, run):
                other_side = self._ends(rest)
        days = self._ends(run)
        return Gap(self._counts.event_type, *days, self._arms[arm], moved > 0, other_side), run

    def _imbalance(self, arm: int, days: Days) -> float:
        """How far an arm's events on some days are from its share of the users."""
        totals, weight = self._events[:, days].sum(axis=(1, 2)), self._weights[arm]
        odds = max(float(_ratio(weight, self._weights.sum() - weight)), 1e-9)
        return abs(math.log((totals[arm] + 0.5) / (totals.sum() - totals[arm] + 0.5) / odds))

    def _furthest(self, tested: int, run: Days, rest: Days) -> tuple[int, float]:
        scale = _ratio(self._user_days[run].sum(axis=0), self._user_days[rest].sum(axis=0))
        seen = self._events[:, run].sum(axis=1) @ (scale > 0)
        moved = np.log((seen + 0.5) / (self._events[:, rest].sum(axis=1) @ scale + 0.5))
        if len(moved) > 2:
            return tested, float(moved[tested] - np.median(moved))
        arm = int(np.abs(moved).argmax())
        return arm, float(moved[arm] - moved[1 - arm])

    def _ends(self, days: Days) -> tuple[date, date]:
        numbers = np.flatnonzero(days).tolist()
        return self._day(numbers[0]), self._day(numbers[-1])

    def _day(self, number: int) -> date:
        return self._counts.first_day + number * DAY


def _without_dropped_arms(
    counts: DailyCounts, entry: list[EntryDay], calendar: Calendar
) -> tuple[DailyCounts, list[EntryDay]]:
    """A dropped arm's events end, and that is no gap. The others have their share of the users."""
    rules = calendar.rules
    left = rules.weights_at(calendar.at)

    def in_those_left(day: EntryDay) -> EntryDay:
        then = rules.weights_at(min(midnight(day.day) + day.time_of_day * DAY, calendar.at))
        return replace(day, users=round(day.users * sum(left.values()) / sum(then.values())))

    events = {arm: of_arm for arm, of_arm in counts.events.items() if arm in left}
    return replace(counts, events=events), list(map(in_those_left, entry))


def user_days(counts: DailyCounts, entry: list[EntryDay], days: float) -> Floats:
    """By day and age, as in the counts, the time in which users' events counted, up to `days`."""
    opens, closes = counts.ages
    ages = np.arange(math.ceil(closes) + 1)
    found = np.zeros((math.ceil(days), len(ages)))
    for cohort in entry:
        first = (cohort.day - counts.first_day).days
        ends = np.minimum(np.minimum(ages + 1, days - first), cohort.time_of_day + closes)
        covered = ends - np.maximum(ages, cohort.time_of_day + opens)
        found[first + ages[covered > 0], ages[covered > 0]] = cohort.users * covered[covered > 0]
    return found


def _quiet_weekdays(seen: Floats, expected: Floats, low: Days) -> Days:
    """The days whose weekday is low every week. A whole week of low days is no weekly habit."""
    usual = np.ones(len(low), dtype=bool)
    for first, end in runs_of(low):
        usual[first:end] = end - first < 7
    quiet = np.zeros(len(low), dtype=bool)
    for weekday in range(7):
        known = expected[weekday::7] > 0
        under = (seen < _LOW_WEEKDAY * expected)[weekday::7]
        quiet[weekday::7] = known.sum() > 1 and under[known].all()
    return quiet & usual


def runs_of(days: Days) -> list[tuple[int, int]]:
    """The first day of each run, and the day after its last."""
    edges = np.flatnonzero(np.diff(days, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _between(first: int, end: int, days: int) -> Days:
    return (np.arange(days) >= first) & (np.arange(days) < end)


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 1e-9)
