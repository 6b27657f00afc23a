"""What each arm is worth: the lift to expect in revenue, times the revenue that it would act on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from armwise.metrics import needs
from armwise.model.experiment import Experiment
from armwise.queries.observed import JudgedMetrics
from armwise.queries.refunds import RefundLags
from armwise.queries.scope import micros, moment
from armwise.queries.study import Tallied
from armwise.reporting.baseline import (
    ORDERS_SINCE_ENTRY,
    RecentDays,
    Takings,
    scaled_revenue,
    takings,
)
from armwise.reporting.judging import Judgement
from armwise.reporting.selection import ChosenMetrics
from armwise.reporting.steady_days import end_of_entries, short_of_orders
from armwise.results.decision import Decision, Forecast
from armwise.results.worth import DAYS, Gain, Worth
from armwise.stats import normal_bound, pool, summarise
from armwise.stats.shrinkage import Prior
from armwise.verdict import SETTLING, Criterion, Observations, Rules, Snapshot, Subset
from armwise.verdict.doubts import Doubt, days_in_words, find_doubts
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.forecast import forecasts, sound_users
from armwise.verdict.observations import Period
from armwise.verdict.schedule import DAY, FIRST_DAYS, Calendar

# Refunds that would take more than this share of the revenue are worth a word.
_NOTABLE_REFUNDS = 0.05

_NO_REVENUE = f"To see what it is worth in money, send {needs.VALUES.send}."
_NO_VERDICT = "It has no verdict that stands, so its gain is not forecast."
_INTERLEAVED = "Interleaving does not measure revenue."
_TOO_FEW = "Too few users have bought for a figure in money."
_NO_DAYS = "Its users have brought in no revenue on recent days with traffic to scale up from."
_ALL_AT_ONCE = (
    "Nearly everyone entered within a week. If that was a one-off, such as a mailing, this pace "
    "of revenue will not last."
)


class _NoFigureError(Exception):
    """The message tells the reader why no sum of money can be given."""


def worth(
    users: Tallied,
    experiment: Experiment,
    chosen: ChosenMetrics,
    judgement: Judgement,
    prior: Prior | None,
) -> dict[str, Worth]:
    """By arm. Until a verdict stands there is no figure, as one would invite an early stop."""
    decision, rules = judgement.decision, judgement.rules.at(users.now.at)
    found: dict[str, Worth] = {}
    if rules.treatments and not rules.paired and _may_be_valued(decision):
        try:
            gains = _gains(users, experiment, chosen, judgement, prior or Prior())
            found = dict.fromkeys(rules.treatments, Worth(reason=_TOO_FEW))
            found |= {arm: Worth(gain=gain) for arm, gain in gains.items()}
        except _NoFigureError as why:
            found = dict.fromkeys(rules.treatments, Worth(reason=str(why)))
    arm, since = experiment.shipped, experiment.chosen_at
    if arm and arm != experiment.control and since and since <= users.now.at:
        unknown = Worth(reason=_INTERLEAVED if rules.paired else _NO_VERDICT)
        found[arm] = msgspec.structs.replace(found.get(arm, unknown), shipped=since)
    return found


def _may_be_valued(decision: Decision) -> bool:
    if decision.verdict in ("continue", "invalid"):
        return decision.rule == "holdback" and decision.verdict == "continue"
    return bool(decision.looks) and not decision.looks[-1].held_back


def _gains(
    users: Tallied,
    experiment: Experiment,
    chosen: ChosenMetrics,
    judgement: Judgement,
    prior: Prior,
) -> dict[str, Gain]:
    if needs.VALUES not in chosen.inventory.met:
        raise _NoFigureError(_NO_REVENUE)
    revenue, now = experiment.plan.metric("revenue"), users.now.at
    on_revenue = Criterion.of(experiment.plan, revenue.name)
    rules = replace(judgement.rules.at(now), primary=on_revenue, guardrails=())
    if rules.holdback:
        return _of_holdback(users, experiment, rules)

    # Rows of their own, so that a test which is still running does not pay for them.
    scaled = scaled_revenue(experiment)
    money = JudgedMetrics.of([revenue, scaled, ORDERS_SINCE_ENTRY], paired=False, has_slates=False)
    observed = users.study.tally([], money).now
    settled, doubts = min(now - SETTLING, rules.stop or now), _doubts(rules, observed)
    lifts = judgement.decision.forecast
    if chosen.primary.name != revenue.name:
        closed = sound_users(rules, observed, settled - on_revenue.period, doubts)
        seen = Snapshot(now, observed.users(closed), observed.measure([revenue.name], closed))
        lifts = forecasts(rules, seen, prior)

    doubtful = [days for d in doubts for one in d.variations[:1] for days in one.doubtful_days]
    entries_end = end_of_entries(Calendar(rules, now), observed.entry_days())
    end, orders = min(settled, entries_end or settled), observed.events_by_day(ORDERS_SINCE_ENTRY)
    short = short_of_orders(experiment, Calendar(rules, end), orders, at_once=entries_end is None)
    days = RecentDays.of(experiment, rules, end, [*doubtful, *_with_edges(short)])
    taken = days and takings(observed, scaled, days, [rules.control, *lifts])
    if not (days and taken):
        raise _NoFigureError(_NO_DAYS)
    fallbacks = [doubt for doubt in judgement.doubts if doubt.check == "fallback"]
    factor, caveats = _corrections(users, chosen, observed, days, [*doubts, *fallbacks])
    caveats += _left_out([run for run in short if run not in doubtful], days)
    if entries_end is None:
        caveats.append(_ALL_AT_ONCE)
    taken = replace(taken, per_day=taken.per_day * factor)
    return {
        arm: msgspec.structs.replace(
            _forecast_gain(rules, lifts, arm, taken, days),
            targeted=bool(experiment.targeting),
            caveats=caveats,
        )
        for arm in lifts
    }


def _doubts(rules: Rules, observed: Observations) -> list[Doubt]:
    """About revenue, whatever the verdict was judged on."""
    doubts = find_doubts(rules, observed, Subset())
    if fatal := next((doubt for doubt in doubts if not doubt.variations), None):
        raise _NoFigureError(f"There is no figure in money while {fatal.found}. {fatal.advice}")
    return doubts


def _in_doubt(doubts: list[Doubt]) -> list[str]:
    return [f"The figure is less sure than its range says, as {doubt.found}." for doubt in doubts]


def _with_edges(short: Sequence[Period]) -> list[Period]:
    """A feed seldom breaks or recovers at midnight."""
    return [(start - DAY, end + DAY) for start, end in short]


def _left_out(short: Sequence[Period], days: RecentDays) -> list[str]:
    runs = [days_in_words(a.date(), (b - DAY).date()) for a, b in short if b + DAY > days.start]
    said = (
        f"Far fewer orders than usual came on {' and '.join(runs)}, so the figure leaves that time "
        "out. If none were lost and the shop sells less now, it is too high."
    )
    return [said] if runs else []


def _corrections(
    users: Tallied,
    chosen: ChosenMetrics,
    observed: Observations,
    days: RecentDays,
    doubts: list[Doubt],
) -> tuple[float, list[str]]:
    """What the takings are multiplied by for missing amounts and coming refunds, and why."""
    factor, caveats = 1.0, _in_doubt(doubts)
    if any(doubt.check == "amounts" for doubt in doubts):
        factor /= max(1 - (pool(observed.missing_amounts(Subset()).values()).value or 0), 1e-3)
        caveats.append("Each order with no amount is taken to be an average one.")
    if "refund" in chosen.inventory.types:
        today = micros(observed.at) // micros(DAY)
        kept = RefundLags(users.study.whole).kept(today, days.ages(observed.at))
        factor *= kept
        if kept < 1 - _NOTABLE_REFUNDS:
            caveats.append(
                f"Refunds that are still to come are taken to be {1 - kept:.0%} in every arm, as "
                "in the shop's past. The figure will change if they are not."
            )
    return factor, caveats


def _forecast_gain(
    rules: Rules, lifts: Mapping[str, Forecast], arm: str, taken: Takings, days: RecentDays
) -> Gain:
    """The baseline is from all these arms less their lifts: a winner's control was unlucky."""
    others = rules.weights[rules.control]
    others += sum(rules.weights[a] * (1 + one.lift) for a, one in lifts.items() if a != arm)

    def baseline(lift: float) -> float:
        return DAYS * taken.per_day / (others + rules.weights[arm] * (1 + lift))

    forecast = lifts[arm]
    gain, low, high = (lift * baseline(lift) for lift in (forecast.lift, *forecast.lift_ci))
    unsure = gain * normal_bound(rules.alpha) * taken.error
    return Gain(
        revenue=gain,
        revenue_ci=(gain - math.hypot(gain - low, unsure), gain + math.hypot(high - gain, unsure)),
        baseline=baseline(forecast.lift),
        lift=forecast.lift,
        start=days.start,
        end=days.end,
        traffic=days.traffic,
    )


def _of_holdback(users: Tallied, experiment: Experiment, rules: Rules) -> dict[str, Gain]:
    """As measured on recent days. Nothing is shrunk, as no win picked this figure out."""
    [arm], observed = rules.treatments, users.now
    doubts = _doubts(rules, observed)
    end, orders = moment(users.scope.end), observed.events_by_day(experiment.plan.metric("revenue"))
    short = short_of_orders(experiment, Calendar(rules, end), orders)
    days = RecentDays.of(experiment, rules, end, _with_edges(short))
    if days is None or days.days < FIRST_DAYS:
        raise _NoFigureError(f"A figure for {DAYS} days needs a week of revenue.")
    lacking = any(doubt.check == "amounts" for doubt in doubts)
    subset = replace(days.subset, missing_amounts="an average order" if lacking else None)
    seen = Snapshot(observed.at, {}, observed.measure([rules.primary.metric], subset))
    found = primary_evidence(rules, seen, arm).despite_skew
    effect = found and summarise(found, rules.alpha)
    if not (found and effect and effect.diff_ci and found.control.mean > 0):
        return {}
    scale = found.arm.n * DAYS / days.days / days.traffic
    gain = Gain(
        revenue=found.diff * scale,
        revenue_ci=(effect.diff_ci[0] * scale, effect.diff_ci[1] * scale),
        baseline=found.control.mean * scale,
        lift=found.diff / found.control.mean,
        start=days.start,
        end=days.end,
        traffic=days.traffic,
        targeted=bool(experiment.targeting),
        caveats=[*_in_doubt(doubts), *_left_out(short, days)],
    )
    return {arm: gain}
