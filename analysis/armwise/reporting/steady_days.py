"""Which calendar days can stand for a shop's usual ones: entrants came, and no orders were lost.

The verdict looks for gaps only within users' windows, but a baseline reads the days after them too.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from itertools import pairwise

import numpy as np
from scipy import special

from armwise.model.experiment import Experiment
from armwise.reporting.baseline import stages
from armwise.stats.moments import Floats
from armwise.verdict.gaps import Days, runs_of
from armwise.verdict.observations import EntryDay, Period
from armwise.verdict.schedule import DAY, FIRST_DAYS, Calendar, midnight, midnight_from

# Entries have broken off where they fall under a tenth of the last three days', and those who
# still come are few of all.
_TRICKLE, _DAYS_BEFORE, _FEW = 0.1, 3, 0.05
_NEARLY_ALL = 0.99
# A day is short with under this share of the usual orders. A run of such days must be no chance.
_SHORT, _BY_CHANCE = 0.4, 1e-4
# Most days may be empty, so the usual is first sought among those that come near a busy day.
_BUSY, _NEARLY_EMPTY = 0.8, 0.1


def end_of_entries(calendar: Calendar, entry: Sequence[EntryDay]) -> datetime | None:
    """After it only stragglers enter, so newcomers' orders are missing. None within a week."""
    first = entry[0].day
    users = np.bincount([(one.day - first).days for one in entry], [one.users for one in entry])

    def breaks_off(day: int) -> bool:
        rest, before = users[day:], users[:day][-_DAYS_BEFORE:].mean()
        return bool(
            max(rest[0], rest.mean()) < _TRICKLE * before and rest.sum() <= _FEW * users.sum()
        )

    days = next(filter(breaks_off, range(1, len(users))), len(users))
    bulk = int(np.searchsorted(users.cumsum(), _NEARLY_ALL * users.sum())) + 1
    at_once = calendar.days_by(midnight(first) + min(days, bulk) * DAY) < FIRST_DAYS
    return None if at_once else midnight(first) + days * DAY


def short_of_orders(
    experiment: Experiment, calendar: Calendar, orders: Mapping[date, int], *, at_once: bool = False
) -> list[Period]:
    """The runs of whole days up to the calendar's moment with far fewer orders than usual."""
    window = experiment.plan.window_days * DAY
    # A mailing's orders die away, so only a week of later ones says what is usual.
    first = midnight_from(calendar.start + window * at_once)
    opens = [first + n * DAY for n in range((calendar.at - first) // DAY)]
    seen = np.array([orders.get(day.date(), 0) for day in opens], float)
    traffic = np.array([_least_traffic(experiment, day) for day in opens], float)
    running = (traffic > 0) & np.array([not calendar.paused_share(d.date()) for d in opens], bool)
    if not seen[running].any():
        return []
    # Once traffic is lowered regulars go on buying and visitors do not, so either may be usual.
    usual = np.minimum(_level(seen[running]), _level(seen[running] / traffic[running]) * traffic)
    usual *= _weekdays(seen, usual, running)
    raises = [b.start for a, b in pairwise(stages(experiment)) if b.traffic > a.traffic]
    starts = [calendar.start, *raises, *(pause.end for pause in calendar.rules.pauses if pause.end)]
    short, found = running & (seen < _SHORT * usual), []
    if at_once and np.count_nonzero(seen[running & ~short]) < FIRST_DAYS:
        return []
    for low, high in runs_of(short):
        start, end = opens[low], opens[high - 1] + DAY
        building_up = any(at - DAY < start <= at + DAY and end <= at + window for at in starts)
        share = min(usual[low:high].sum() / usual[running].sum(), 1)
        chance = special.bdtr(seen[low:high].sum(), int(seen[running].sum()), share)
        if chance < _BY_CHANCE and not building_up:
            found.append((start, end))
    return found


def _least_traffic(experiment: Experiment, day: datetime) -> float:
    on_it = (s for s in stages(experiment) if s.start < day + DAY and (not s.end or s.end > day))
    return min((stage.traffic for stage in on_it), default=0)


def _level(orders: Floats) -> float:
    """The median of the days that are not nearly empty."""
    full = orders[orders > _NEARLY_EMPTY * np.quantile(orders, _BUSY)]
    return float(np.median(full))


def _weekdays(seen: Floats, usual: Floats, running: Days) -> Floats:
    """For each day, how much of the usual its weekday has in other weeks, up to all of it."""
    known = running.copy()
    # A whole week of short days is no weekly habit.
    for low, high in runs_of(running & (seen < _SHORT * usual)):
        known[low:high] = high - low < 7
    shares = np.ones(len(seen))
    for day in range(len(seen)):
        others = [n for n in range(day % 7, len(seen), 7) if n != day and known[n]]
        if others:
            shares[day] = min(np.quantile(seen[others] / usual[others], _BUSY), 1)
        elif known[day]:
            shares[day] = 0  # the shop may always be closed then
    return shares
