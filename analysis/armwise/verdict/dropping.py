"""Dropped arms: which ones a look drops, and how the split is tested once some are gone."""

from collections.abc import Sequence
from dataclasses import replace

from armwise.stats.split import SampleRatio, sample_ratio_by_period
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.findings import Finding
from armwise.verdict.harm import so_far
from armwise.verdict.observations import Observations, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import Calendar

# A treatment is a loser if its z is under the first, or more than the second behind the leader's.
_LEAST_Z, _MOST_BEHIND = 0.0, 1.5


def losers(calendar: Calendar, observed: Observations, findings: Sequence[Finding]) -> list[str]:
    """The treatments whose users are better spent on the others. The leader always stays.

    It goes by all users so far, as waiting for their windows would leave few to pass on. A wrong
    drop can cost a win, but no drop can ship an arm.
    """
    rules = calendar.rules
    entered = sum(observed.users(Subset()).values())
    is_full = rules.planned_users is not None and entered >= rules.planned_users
    is_over = is_full or observed.at >= calendar.last_entry(rules.primary)
    if is_over or all(finding.ruled_out for finding in findings):
        return []
    now = so_far(rules, observed)
    running = {f.arm: primary_evidence(rules, now, f.arm) for f in findings if not f.ruled_out}
    scores = {arm: evidence.score for arm, evidence in running.items() if evidence.is_telling}
    leader = max(scores, key=scores.__getitem__, default=None)
    least = max(_LEAST_Z, scores[leader] - _MOST_BEHIND) if leader else _LEAST_Z
    trailing = {arm for arm, score in scores.items() if score < least and arm != leader}
    return [f.arm for f in findings if f.ruled_out or f.arm in trailing]


def split_of(rules: Rules, observed: Observations, users: Subset) -> SampleRatio:
    """Whether the users fell into the arms as the weights said at the time of their entry."""
    drops = sorted({drop.at for drop in rules.drops if drop.at < (users.entered_by or observed.at)})
    periods = zip([None, *drops], [*drops, users.entered_by], strict=True)
    return sample_ratio_by_period(
        (
            observed.users(replace(users, entered_after=after, entered_by=by)),
            rules.weights_at(after) if after else rules.weights,
        )
        for after, by in periods
    )


def users_of_dropped_arms(rules: Rules, observed: Observations, users: Subset) -> int:
    """How many of some users are in the arms that have been dropped by now."""
    return sum(observed.users(users)[drop.arm] for drop in rules.drops if drop.at <= observed.at)
