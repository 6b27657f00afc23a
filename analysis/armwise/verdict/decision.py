"""The verdict of a live experiment: its record, brought up to the present."""

from collections.abc import Callable
from datetime import datetime

from msgspec import structs

from armwise.results.decision import Decision, Look
from armwise.results.record import Record
from armwise.stats import Moments, summarise
from armwise.stats.shrinkage import Prior
from armwise.verdict import wording
from armwise.verdict.doubts import find_doubts, untested_arms
from armwise.verdict.dropping import split_of
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.forecast import forecasts, sound_users
from armwise.verdict.harm import harm_alerts, so_far
from armwise.verdict.looks import take_look
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.outlook import outlook
from armwise.verdict.rules import Criterion, Rules
from armwise.verdict.schedule import Calendar, midnights_after, next_look
from armwise.verdict.withdrawal import withdrawal


def update_record(
    rules: Rules,
    record: Record,
    now: Observations,
    known_at: Callable[[datetime], Observations],
    *,
    first_known: datetime | None = None,
) -> Record:
    """The record with every look that is due by now, new harm alerts, and any withdrawal.

    A look depends only on those before it and on what was known at its midnight, so it comes out
    the same whenever it is taken. Before `first_known` the log had no entrant to look at.
    """
    if rules.start is None:
        return record
    looks = list(record.looks)
    since = looks[-1].look.at if looks else (first_known or rules.start) - datetime.resolution
    is_open = record.verdict == "continue" and not (record.earlier or rules.holdback)
    if is_open and _has_whole_windows(rules, now):
        soonest = Calendar(rules, rules.start).soonest_look - datetime.resolution
        for at in midnights_after(max(since, soonest), now.at):
            if taken := take_look(rules, [look.progress for look in looks], known_at(at)):
                looks.append(taken)
                if taken.verdict != "continue":
                    break
    # A harmful arm is often paused, turned down or dropped, and then fades from the figures.
    paused = [pause.start for pause in rules.pauses if pause.start < now.at]
    lowered = [one.start for one in rules.lowerings if one.start < now.at]
    dropped = [drop.at - datetime.resolution for drop in rules.drops if drop.at <= now.at]
    turns = sorted({*paused[-1:], *lowered[-1:], *dropped})
    unseen = [at for at in turns if not (record.looks and at < since)]
    for observed in (*map(known_at, unseen), now):
        record = record.followed_by(Record(harm=harm_alerts(rules, so_far(rules, observed))))
    withdrawn = record.withdrawal or (withdrawal(rules, looks[-1], now) if looks else None)
    return structs.replace(record, looks=looks, withdrawal=withdrawn)


def decide(
    rules: Rules,
    record: Record,
    now: Observations,
    *,
    prior: Prior | None = None,
    stand_in: Moments | None = None,
) -> Decision:
    """What an up-to-date record says to do. `stand_in` is as for `outlook`."""
    rules, decision = rules.at(now.at), _as_recorded(record)
    if drop := next((d for d in rules.drops if d.arm == decision.arm and d.at <= now.at), None):
        why = wording.winner_dropped(drop.arm, drop.at)
        decision = structs.replace(
            decision, verdict="invalid", arm=None, why=why, withdrawn=drop.at
        )
    if rules.holdback:
        decision = structs.replace(decision, rule="holdback", why=_worth(rules, now))
    if not (rules.paired or split_of(rules, now, Subset()).ok):
        decision = structs.replace(decision, verdict="invalid", arm=None, why=wording.WRONG_SPLIT)
    elif decision.verdict == "continue" and not (record.earlier or rules.holdback):
        decision = _running(rules, record, now, decision, stand_in)
    if decision.verdict not in ("continue", "invalid") and decision.looks and rules.treatments:
        decision = _with_forecast(rules, record, now, decision, prior or Prior())
    if not is_blind(rules, record, decision, now.at):
        return decision
    looks = [
        Look(at=look.at, users=look.users, share=look.share, bound=look.bound, losers=look.losers)
        for look in decision.looks
    ]
    return structs.replace(decision, looks=looks, guardrails=[])


def is_blind(rules: Rules, record: Record, decision: Decision, as_of: datetime) -> bool:
    """Whether outcomes by arm must still be hidden. A fault in the data shows nothing."""
    unblinded = rules.unblinded is not None and rules.unblinded <= as_of
    undecided = {record.verdict, decision.verdict} <= {"continue", "invalid"}
    return rules.blind and undecided and not unblinded


def _has_whole_windows(rules: Rules, now: Observations) -> bool:
    """Whether any look, up to the plan's last, can have a user."""
    calendar = Calendar(rules, now.at)
    latest = min(calendar.last_entry(rules.primary), (rules.stop or now.at) - rules.primary.period)
    return any(now.users(Subset(entered_by=latest)).values())


def _as_recorded(record: Record) -> Decision:
    if record.earlier:
        return structs.replace(record.earlier, note=wording.EARLIER_RULE, harm=record.harm)
    if not record.looks:
        return Decision(verdict="continue", why="", rule="daily_looks", harm=record.harm)
    last, withdrawn = record.looks[-1], record.withdrawal
    return Decision(
        verdict="invalid" if withdrawn else last.verdict,
        arm=None if withdrawn else last.arm,
        why=withdrawn.why if withdrawn else last.why,
        rule="daily_looks",
        looks=[taken.look for taken in record.looks],
        guardrails=last.guardrails,
        harm=record.harm,
        withdrawn=withdrawn.at if withdrawn else None,
    )


def _running(
    rules: Rules, record: Record, now: Observations, decision: Decision, stand_in: Moments | None
) -> Decision:
    """A test without a verdict: when it is looked at next, or that it never will be."""
    if rules.start is None:
        return structs.replace(decision, why=wording.NOT_STARTED)
    if rules.dropped_treatments and not rules.treatments:
        return structs.replace(decision, verdict="inconclusive", why=wording.all_dropped(rules))
    calendar = Calendar.of(rules, now)
    upcoming = next_look(calendar, record.looks[-1].progress if record.looks else {})
    ahead = outlook(calendar, now, stand_in)
    untested = wording.untested(untested_arms(rules, now, Subset()))
    stopped = rules.stop is not None and rules.stop <= now.at
    in_vain = not _has_whole_windows(rules, now) and (stopped or calendar.plan_is_over)
    if in_vain or (stopped and upcoming is None):
        why = wording.ended_early(rules, decision.looks, stopped=stopped)
        return structs.replace(decision, verdict="inconclusive", why=why + untested)
    why = decision.why
    if cut_short := [c.metric for c in rules.judged if _is_cut_short(calendar, now, c)]:
        why = wording.cut_short(cut_short)
        if rules.primary.metric in cut_short:
            return structs.replace(decision, why=why)
    elif not record.looks:
        why = wording.waiting(calendar)
    elif is_blind(rules, record, decision, now.at):
        why = wording.blind(rules, decision.looks[-1].users)
    return structs.replace(
        decision,
        why=f"{why}{untested} {wording.next_look(rules, upcoming, now.at)}",
        next_look=upcoming,
        outlook=ahead,
    )


def _worth(rules: Rules, now: Observations) -> str:
    """What a holdback shows so far."""
    if rules.start is None:
        return wording.NOT_STARTED
    found = primary_evidence(rules, so_far(rules, now), rules.treatments[0]).despite_skew
    said = wording.worth(rules, summarise(found, rules.alpha) if found else None)
    return said + wording.in_doubt(find_doubts(rules, now, Subset()))


def _is_cut_short(calendar: Calendar, now: Observations, criterion: Criterion) -> bool:
    """Whether a planned stop leaves nobody a whole period for a metric."""
    end = calendar.last_entry(criterion)
    return end <= calendar.start and not any(now.users(Subset(entered_by=end)).values())


def _with_forecast(
    rules: Rules, record: Record, now: Observations, decision: Decision, prior: Prior
) -> Decision:
    """From everyone who is mature by now, as those after the verdict had no part in its luck."""
    if decision.looks[-1].held_back:
        return decision
    primary = rules.primary
    cutoff = now.at - Calendar.of(rules, now).delay(primary)
    cutoff = min(cutoff, (rules.stop or now.at) - primary.period)
    if record.looks:  # the wait for refunds may have grown since
        cutoff = max(cutoff, record.looks[-1].progress[primary.metric].cutoff)
    # A verdict can survive a doubt that still inflates its lift.
    doubts = find_doubts(rules, now, Subset(entered_by=cutoff))
    sound = sound_users(rules, now, cutoff, doubts)
    snapshot = Snapshot(now.at, now.users(sound), now.measure([primary.metric], sound))
    found = forecasts(rules, snapshot, prior)
    why = decision.why + wording.forecast(rules, decision.verdict, decision.arm, found)
    return structs.replace(decision, forecast=found, why=why)
