"""Regulars enter first, and may like what others do not. So later users must not disagree."""

import math
from datetime import datetime
from itertools import accumulate

from armwise.verdict.evidence import primary_evidence
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import DAY, FIRST_DAYS, Calendar, midnight

# With only a week, a small canary would be the first group and the regulars among the later ones.
_FIRST_SHARE = 0.25
_AGREES, _CLEARLY_BELOW = 1.0, 1.645


def later_users_disagree(rules: Rules, observed: Observations, arm: str, direction: int) -> bool:
    """Whether they speak against calling an arm better (`direction` 1), or no better (-1)."""
    border = _end_of_first_group(rules, observed)
    first = _lift(rules, observed, arm, Subset(entered_by=border))
    later = _lift(rules, observed, arm, Subset(entered_after=border))
    if first is None or later is None:
        return False
    (first_lift, first_error, _), (later_lift, later_error, later_z) = first, later
    sign = direction * rules.primary.sign
    falls_short = sign * (first_lift - later_lift) / math.hypot(first_error, later_error)
    return sign * later_z < _AGREES and falls_short >= _CLEARLY_BELOW


def _end_of_first_group(rules: Rules, observed: Observations) -> datetime:
    calendar, days = Calendar(rules, observed.at), observed.entry_days()
    enough = _FIRST_SHARE * calendar.expected_entrants(days)
    totals = zip(days, accumulate(day.users for day in days), strict=True)
    reached = next((midnight(day.day) + DAY for day, n in totals if n >= enough), observed.at)
    return max(calendar.moment_of(FIRST_DAYS), reached)


def _lift(
    rules: Rules, observed: Observations, arm: str, users: Subset
) -> tuple[float, float, float] | None:
    """The lift, its standard error and its z. Open windows hold less, but have the same lift."""
    snapshot = Snapshot(observed.at, {}, observed.measure([rules.primary.metric], users))
    evidence = primary_evidence(rules, snapshot, arm)
    if (found := evidence.found) is None or evidence.obstacle == "too_few":
        return None
    if rules.paired:
        return found.diff, found.se, found.z
    # Over the mean of both arms, the lift exists even where one of them has nothing.
    scale = (abs(found.control.mean) + abs(found.arm.mean)) / 2

    return (found.diff / scale, found.se / scale, found.z) if scale and found.se else None
