"""When a running test will end, and the smallest lift that it can find by then."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate

import numpy as np

from armwise.results.decision import Outlook
from armwise.stats import Moments, contrast, normal_bound, pool
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict.gaps import user_days
from armwise.verdict.observations import DailyCounts, EntryDay, Observations, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import DAY, FIRST_DAYS, Calendar, midnight, midnight_from

USUAL_POWER = 0.8
# Daily looks, futility and the later users together cost as much power as 4% of the effect.
_COST_OF_LOOKS = 1.04


def drift_needed(rules: Rules, power: float) -> float:
    """How many standard errors, at the plan's end, a true effect must be to ship that often."""
    return _COST_OF_LOOKS * (normal_bound(rules.alpha_per_arm) + normal_bound(2 * (1 - power)))


def last_look(calendar: Calendar, last_entry: datetime) -> datetime:
    """When every judged metric is mature for the users who entered by a moment."""
    ready = (
        min(last_entry, calendar.last_entry(criterion)) + calendar.delay(criterion)
        for criterion in calendar.rules.judged
    )
    return midnight_from(max(ready))


def outlook(calendar: Calendar, now: Observations, stand_in: Moments | None = None) -> Outlook:
    """`stand_in` is a metric like the primary one, for as long as that has no value at all."""
    rules, days = calendar.rules, now.entry_days()
    end, users = _last_entry(calendar, days), calendar.expected_entrants(days)
    if rules.planned_users and end <= now.at:
        users = calendar.entrants_by(days, end)
    return Outlook(
        last_look=max(last_look(calendar, end), midnight_from(now.at)),
        users=round(users),
        detectable=_detectable(rules, now, users, stand_in),
    )


def _last_entry(calendar: Calendar, days: Sequence[EntryDay]) -> datetime:
    planned, end = calendar.rules.planned_users, calendar.last_entry(calendar.rules.primary)
    if planned is None:
        return end
    totals = zip(days, accumulate(day.users for day in days), strict=True)
    reached = next((midnight(day.day) + DAY for day, users in totals if users >= planned), None)
    if reached is None:
        missing, rate = planned - sum(day.users for day in days), calendar.daily_rate(days)
        if missing > rate * calendar.rules.days:
            return end
        reached = calendar.at + missing / rate * DAY
    return min(max(reached, calendar.moment_of(FIRST_DAYS)), end)


def _detectable(
    rules: Rules, now: Observations, users: float, stand_in: Moments | None
) -> float | None:
    """From the spread of all arms together, which gives away no result."""
    primary = rules.primary
    mature = Subset(entered_by=now.at - primary.period)
    entered, mature_users = (sum(now.users(some).values()) for some in (Subset(), mature))
    whole = mature_users >= max(entered / 8, FEW_USERS)
    seen = pool(
        now.measure([primary.metric], mature if whole else Subset())[primary.metric].values()
    )
    complete = 1.0 if whole else _share_complete(now)
    counted = seen.n / max(mature_users if whole else entered, 1)
    if primary.mature_only and not whole and stand_in and stand_in.n:
        seen, complete, counted = stand_in, 1.0, 1.0
    if not (rules.treatments and users and seen.n >= FEW_USERS and seen.variance):
        return None
    drift = drift_needed(rules, USUAL_POWER)
    if rules.paired:
        squares = seen.variance + (seen.value or 0) ** 2
        return drift * math.sqrt(squares / (users * min(counted / complete, 1)))
    adjusted = contrast(seen, seen, cuped=True)
    if not seen.value or seen.value < 0 or adjusted is None:
        return None
    spread = adjusted.control.variance / seen.value**2 * (1 if primary.of_service else complete)
    in_control = users * counted * rules.weights[rules.control]
    in_arm = users * counted * min(rules.weights[arm] for arm in rules.treatments)
    lift = drift * math.sqrt(spread * (1 / in_control + 1 / in_arm))
    # An arm that has more of something also varies more.
    growth = max(1 + primary.sign * min(lift, 1), 0) ** (1 if primary.share else 2)
    lift = drift * math.sqrt(spread * (1 / in_control + growth / in_arm))
    return primary.sign * lift if primary.sign > 0 or lift < 1 else None


def _share_complete(now: Observations) -> float:
    """How much of their windows' events the users have had, if the last age's rate goes on."""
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
    older = known[len(known) // 2 :]
    rates[older[0] :] = events[older].sum() / so_far[older].sum()
    return min(float(events.sum() / max(rates @ in_all, events.sum())), 1.0)
