"""When a running test will end, and the smallest lift that it can find by then."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from armwise.results.decision import Outlook
from armwise.stats import Moments, pool
from armwise.stats.contrasts import FEW_USERS
from armwise.stats.moments import Floats
from armwise.verdict.dropping import users_of_dropped_arms
from armwise.verdict.gaps import user_days
from armwise.verdict.observations import DailyCounts, EntryDay, Observations, Subset
from armwise.verdict.power import Spread, detectable_lift
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import DAY, FIRST_DAYS, Calendar, midnight, midnight_from

# Days since entry.
Ages = NDArray[np.intp]


def last_entry(calendar: Calendar, filled: datetime | None) -> datetime:
    """The latest entry that the last look takes, if the planned users are in at `filled`.

    Looks are daily and take at least a week of entrants, so it has more users than were planned.
    """
    primary = calendar.rules.primary
    end, delay = calendar.last_entry(primary), calendar.delay(primary)
    if filled is None:
        return end
    return min(midnight_from(max(filled, calendar.moment_of(FIRST_DAYS)) + delay) - delay, end)


def last_look(calendar: Calendar, last_entry: datetime) -> datetime:
    """When every judged metric is mature for the users who entered by a moment."""
    ready = (
        min(last_entry, calendar.last_entry(criterion)) + calendar.delay(criterion)
        for criterion in calendar.rules.judged
    )
    return midnight_from(max(ready))


def outlook(
    calendar: Calendar, now: Observations, stand_in: Moments | None = None
) -> Outlook | None:
    """None if a later stop keeps the test from reaching its plan.

    `stand_in` is a metric like the primary one, for as long as that has no value at all.
    """
    rules, days = calendar.rules, now.entry_days()
    end = last_entry(calendar, _filled(calendar, days))
    if rules.stop and rules.stop < end + rules.primary.period:
        return None
    length = calendar.days_by(end)
    # Today's entrants are not spread over the whole day, so they are counted as they are.
    users = calendar.entrants_by(days, end) if end < now.at else sum(day.users for day in days)
    users += max(length - calendar.days_by(now.at), 0) * calendar.daily_rate(days)
    # The first hours say little of a whole day, and less of a window.
    telling = rules.treatments and users and calendar.days_by(now.at) >= 1
    spread = _spread(rules, now, stand_in) if telling else None
    # As many as the first split would need to give the arms that are left theirs.
    compared = users - users_of_dropped_arms(rules, now, Subset())
    compared = max(compared, 1) / sum(rules.weights_at(now.at).values()) if rules.drops else users
    return Outlook(
        last_look=max(last_look(calendar, end), midnight_from(now.at)),
        users=round(users),
        detectable=detectable_lift(rules, spread, compared, length) if spread else None,
    )


def _filled(calendar: Calendar, days: Sequence[EntryDay]) -> datetime | None:
    """When the planned users were in, or will be. None if the plan's days end first."""
    planned = calendar.rules.planned_users
    if planned is None:
        return None
    for day, users in zip(days, accumulate(day.users for day in days), strict=True):
        if users >= planned:
            return midnight(day.day) + DAY * (1 - (users - planned) / day.users)
    missing, rate = planned - sum(day.users for day in days), calendar.daily_rate(days)
    return None if missing > rate * calendar.rules.days else calendar.at + missing / rate * DAY


def _spread(rules: Rules, now: Observations, stand_in: Moments | None) -> Spread | None:
    """Of whole windows in all arms together, which gives away no result."""
    primary = rules.primary
    mature = Subset(entered_by=now.at - primary.period)
    entered, mature_users = (sum(now.users(some).values()) for some in (Subset(), mature))
    whole = mature_users >= max(entered / 8, FEW_USERS)
    seen = pool(
        now.measure([primary.metric], mature if whole else Subset())[primary.metric].values()
    )
    counted = seen.n / max(mature_users if whole else entered, 1)
    if primary.mature_only and not whole:
        seen, counted, whole = stand_in or Moments.empty(), 1.0, True
    spread = Spread.of(rules, seen, counted) if seen.n >= FEW_USERS else None
    if spread is None or whole or primary.of_service:
        return spread
    return _completed(rules, spread, _share_complete(now))


def _completed(rules: Rules, spread: Spread, complete: float) -> Spread:
    """From open windows to whole ones, taking a user's events to come independently."""
    if rules.paired:
        return replace(spread, counted=_by_the_end(spread.counted, complete))
    if rules.primary.share:
        mean = _by_the_end(spread.mean, complete)
        growth = mean * (1 - mean) / (spread.mean * (1 - spread.mean))
    else:
        mean, growth = spread.mean / complete, 1 / complete
    return replace(
        spread,
        mean=mean,
        plain_variance=spread.plain_variance * growth,
        variance=spread.variance * growth,
    )


def _by_the_end(share: float, complete: float) -> float:
    """The share of users with an event in their whole window, from that in a part of it."""
    return min(1 - float((1 - share) ** (1 / complete)), max(share, 0.99))


def _share_complete(now: Observations) -> float:
    """How much of their windows' events the users have had, if their rate goes on as it does."""
    counts: DailyCounts | None = next(iter(now.daily_counts()), None)
    if counts is None:
        return 1.0
    entry, days = list(now.entry_days()), (now.at - midnight(counts.first_day)) / DAY
    so_far = user_days(counts, entry, days).sum(axis=0)
    in_all = user_days(counts, entry, days + counts.ages[1] + 1).sum(axis=0)
    events = np.zeros(len(so_far))
    for of_arm in counts.events.values():
        events[: of_arm.shape[1]] += of_arm.sum(axis=0)[: len(events)]
    known = np.flatnonzero(so_far)
    if not (len(known) and events.any()):
        return 1.0
    rates = np.divide(events, so_far, out=np.zeros(len(events)), where=so_far > 0)
    unseen = np.arange(known[-1] + 1, len(rates))
    rates[unseen] = _rates_ahead(unseen, known, events, so_far)
    return float(events.sum() / max(rates @ in_all, events.sum()))


def _rates_ahead(unseen: Ages, known: Ages, events: Floats, user_time: Floats) -> Floats:
    """Those of the older known ages, falling further if they are clearly below the younger ones.

    The day of entry has the visit that brought the user in, so it is not among the younger.
    """
    middle = (len(known) + 1) // 2 if len(known) > 1 else 0
    younger, older = known[1:middle], known[middle:]
    rate = events[older].sum() / user_time[older].sum()
    seen, if_level = events[younger].sum(), rate * user_time[younger].sum()
    error = np.sqrt(1 / seen + 1 / events[older].sum()) if seen and rate else None
    if error is None or np.log(seen / if_level) < 2 * error:
        return np.full(len(unseen), rate)
    then, now = (np.average(ages, weights=user_time[ages]) for ages in (younger, older))
    return np.asarray(rate * (if_level / seen) ** ((unseen - now) / (now - then)))
