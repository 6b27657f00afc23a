"""Checks of the data itself, each with what to do when it fails."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

from armwise.files.names import listed, named
from armwise.files.problems import Problems
from armwise.model.experiment import Experiment
from armwise.queries.inventory import Entrants, Inventory, NamedArm
from armwise.reporting.by_arm import MetricByArm
from armwise.reporting.limits import Limit
from armwise.results.report import Check
from armwise.stats import Contrast, Moments, contrast, holm, two_sided_p
from armwise.stats.split import LEVEL, SampleRatio
from armwise.verdict import SETTLING
from armwise.verdict.doubts import Doubt, amounts_in_words, categories_in_words
from armwise.verdict.observations import ByArm, Orders

# A check is polled all day, so it needs stronger evidence than one test would.
_IMBALANCE_LEVEL, _FADING_LEVEL = 0.001, 0.01
# Shares that every real log has, and that move no result.
_FEW, _FEW_CLICKS = 0.01, 0.05
# Most buyers may never meet an experiment, but when next to none have, the ids differ.
_LEAST_MATCHED = 0.05
_MOSTLY = 0.5

# What each check that stands for a doubt says when there is none.
_NO_DOUBT = {
    "arm_gap": "On no run of days do an arm's events stand out from its usual share.",
    "log_gap": "No run of days lacks the events that the verdict rests on.",
    "fallback": "Every arm's lists came from its own recommender about as often.",
    "sign_ins": "Users sign in about as often in every arm.",
    "team_places": "Both arms' items had equally good places in the lists.",
}


def _check(
    ok: bool | None, detail: str, advice: str, *, p: float | None = None, count: int | None = None
) -> Check:
    return Check(ok=ok, p=p, count=count, detail=detail, advice=advice if ok is False else None)


def _of(count: int, total: int, things: str) -> str:
    return f"{count:,} of {total:,} {things}"


def sample_ratio(result: SampleRatio, *, read_once: bool = False) -> Check:
    """Whether the arms have the shares of users that their weights plan."""
    # For a finished test, the sequential one would pass a p as small as 0.00002.
    ok = (result.p is None or result.p >= LEVEL) if read_once else result.ok
    return _check(
        ok,
        f"The arms' sizes {'fit' if ok else 'do not fit'} the planned split.",
        "Find where one arm loses users, such as a redirect, a crash or a bot filter. "
        "Trust no result until then, and start again under a new key.",
        p=result.p,
    )


def exposures(
    experiment: Experiment, entrants: Entrants, found: Sequence[NamedArm]
) -> Check | None:
    """Exposures that enter nobody because of a name or a date, which would go unnoticed."""
    ours = [row for row in found if row.experiment == experiment.key]
    arms = [arm.name for arm in experiment.arms]
    if unknown := [row for row in ours if row.arm not in arms]:
        names = list(dict.fromkeys(row.arm for row in unknown))
        return _check(
            False,
            f"Exposures name arms that the definition lacks: {listed(names)}.",
            f"They are left out. Send exactly one of {listed(arms)}.",
            count=sum(row.exposures for row in unknown),
        )
    if any(entrants.users.values()) or not found:
        return None
    if ours:
        detail = "No exposure to this experiment is between its start and its stop."
    else:
        others = listed(list(dict.fromkeys(row.experiment for row in found)))
        detail = f"No exposure names {named(experiment.key)}; the log has {others}."
    advice = "If users should have entered, check `key`, `start` and `stop`."
    return Check(ok=None, count=0, detail=detail, advice=advice)


def judged_metrics(unfed: Mapping[str, str]) -> Check:
    """Metrics that the verdict waits for, but for which the log has no events."""
    return Check(
        ok=None,
        detail=f"The verdict needs {listed(list(unfed))}, for which the log has no events yet.",
        advice=" ".join(dict.fromkeys(unfed.values())),
    )


def log_ends(inventory: Inventory, end: datetime) -> Check | None:
    """A log that ends long before the report, as an export does. Time after it counts as idle."""
    if end - inventory.last_time <= SETTLING:
        return None
    return Check(
        ok=None,
        detail=f"The last event is on {inventory.last_time:%Y-%m-%d}, and users count as having "
        f"done nothing in the {(end - inventory.last_time).days:,} days after it.",
        advice="If the log was exported or the test ended then, give that as --as-of or `stop`.",
    )


def as_of_the_end(end: datetime) -> Check:
    """A report on files that was asked for with no moment."""
    return Check(
        ok=None,
        detail=f"The events end on {end:%Y-%m-%d}, so this report is as of then.",
        advice="If they are complete up to a later moment, give that as --as-of.",
    )


def future_as_of(asked: datetime) -> Check:
    """A report that was asked for as of a moment which has not come."""
    return Check(
        ok=None,
        detail=f"{asked:%Y-%m-%dT%H:%M:%SZ} is in the future, so this report is as of now.",
        advice="Run it again once that moment has passed.",
    )


def two_arms(entrants: Entrants) -> Check:
    """Users who were exposed to more than one arm."""
    users = sum(entrants.users.values())
    return _check(
        entrants.in_two_arms <= _FEW * users,
        f"{_of(entrants.in_two_arms, users, 'users')} were seen in two arms, and count in the "
        "first.",
        "They dilute the effect. Send the cookie id as `alias` once a user has signed in or, if "
        'they sign in on many devices, set `bucket_by` to "user".',
        count=entrants.in_two_arms,
    )


def paused(entrants: Entrants) -> Check:
    """Users whose window a pause fell in. They stay, so this never fails."""
    users = sum(entrants.users.values())
    detail = (
        f"{_of(entrants.paused, users, 'users')} had a pause in their window. They still "
        "count, and the pause can only have weakened the effect."
    )
    return Check(ok=True, count=entrants.paused, detail=detail)


def lowered(times: int) -> Check:
    """Lowered traffic takes some entrants out of their arms. They stay, so this never fails."""
    detail = (
        f"`traffic` was lowered {'once' if times == 1 else f'{times} times'}. Those who had "
        "entered still count, and that can only have weakened the effect."
    )
    return Check(ok=True, count=times, detail=detail)


def dropped_arms(late: int, entrants: int) -> Check:
    """Users who entered an arm after its drop, among all who entered since the first drop."""
    return _check(
        late <= _FEW * entrants,
        f"{_of(late, entrants, 'users')} since the first drop entered an arm after its drop.",
        "An app that assigns by itself must follow `drops` in the definition, or call /v1/assign.",
        count=late,
    )


def of_doubts(doubts: Sequence[Doubt], possible: Sequence[str]) -> dict[str, Check]:
    """A failed check for each doubt, and a passed one for each other that is possible."""
    found = {name: Check(ok=True, detail=_NO_DOUBT[name]) for name in possible}
    for doubt in doubts:
        detail = f"The data is in doubt: {doubt.found}."
        found[doubt.check] = Check(ok=False, detail=detail, advice=doubt.advice)
    return found


def checksum(experiment: Experiment, found: Sequence[NamedArm]) -> Check | None:
    """Exposures that were logged under another plan. If most were, there is no verdict."""
    signed = [row for row in found if row.checksum]
    own = experiment.own_checksums({str(row.checksum) for row in signed})
    others = [row for row in signed if row.checksum not in own]
    if not others:
        return None
    count, total = (sum(row.exposures for row in rows) for rows in (others, signed))
    theirs = listed(list(dict.fromkeys(str(row.checksum) for row in others)), most=3)
    return _check(
        count <= _MOSTLY * total,
        f"The checksums differ: {_of(count, total, 'exposures')} have {theirs}, and this "
        f"definition has `{experiment.checksum}`.",
        "Its seed, arms or plan are not those that ran, and a plan that is chosen afterwards can "
        "show anything. Take the definition from `armwise experiment show KEY --json`.",
        count=count,
    )


def checksum_that_ran(experiment: Experiment, found: Sequence[NamedArm]) -> str:
    """A file does not say which version of the checksum its test had, but the exposures do."""
    signed = [] if experiment.history else [row.checksum for row in found if row.checksum]
    own = experiment.own_checksums(signed)
    return next((one for one in signed if one in own), experiment.checksum)


def filters(unmatched: Mapping[str, str]) -> Check | None:
    """Metrics of which the log has the events, and whose filter matches none of them."""
    if not unmatched:
        return None
    each = [f"{named(metric)} on {named(field)}" for metric, field in unmatched.items()]
    return Check(
        ok=False,
        detail=f"No event matches the filter of {', nor that of '.join(each)}.",
        advice="Compare its spelling, letter case and type with the events that are sent. `where` "
        "reads properties, and `fields` the event's own fields. A metric that is not judged can "
        "be mended at any time.",
        count=len(unmatched),
    )


def shared_ids(aliases: Mapping[str, int]) -> Check | None:
    """Ids that claim so many aliases that they are no person."""
    if not aliases:
        return None
    claims = ", ".join(f"{named(user)} claims {count:,}" for user, count in aliases.items())
    return _check(
        False,
        f"An id with over 100 aliases is no person, and links nobody: {claims}.",
        "Send `identify` only for a user who has signed in, and never with a stand-in id.",
        count=sum(aliases.values()),
    )


def outliers(limited: Mapping[str, Limit]) -> Check | None:
    """The users whose values the verdict limits."""
    said = [
        f"on {name}, {limit.users:,} {'user was' if limit.users == 1 else 'users were'} limited to "
        f"{limit.most:,.6g} {limit.what}, and the largest had {limit.largest:,.15g}"
        for name, limit in limited.items()
    ]
    detail = f"For the verdict, {'; '.join(said)}. The table keeps the plain values."
    return (
        Check(ok=True, count=sum(one.users for one in limited.values()), detail=detail)
        if said
        else None
    )


def currencies(orders: Orders) -> Check | None:
    """Orders that no rate converts."""
    if not (count := sum(orders.unconverted.values())):
        return None
    return _check(
        count <= _FEW * orders.total,
        f"{_of(count, orders.total, 'orders')} are left out of money, as there is no rate for "
        f"{listed(list(orders.unconverted))}.",
        "Add the rates to `plan.rates`, which may be done at any time.",
        count=count,
    )


def amounts(missing: Moments, doubt: Doubt | None) -> Check | None:
    """Orders that came with no amount, given the pooled share of them."""
    if not (count := round(missing.total)):
        return None
    return _check(
        doubt is None,
        f"{doubt.found if doubt else amounts_in_words(missing)}. The table leaves such orders out "
        "of money, but counts their users as buyers.",
        doubt.advice if doubt else "",
        count=count,
    )


def categories(categorised: ByArm, doubt: Doubt | None, *, judged: bool) -> Check | None:
    """How much of what each arm shows diversity can see. It fails only where that is judged."""
    if not any(moments.value is not None for moments in categorised.values()):
        return None
    detail = f"The figure for {categories_in_words(categorised)}."
    if doubt is None:
        return Check(ok=True, detail=detail)
    return Check(ok=False if judged else None, detail=detail, advice=doubt.advice)


def imbalance(before: MetricByArm) -> Check:
    """Whether the arms differed before they met the experiment."""
    ps = holm([effect.p for effect in before.effects().values()])
    p = min((p for p in ps if p is not None), default=None)
    if p is None:
        return Check(ok=None, detail="The log has nothing from before exposure to compare.")
    ok = p >= _IMBALANCE_LEVEL
    return _check(
        ok,
        f"In the 14 days before exposure the arms {'were alike' if ok else 'already differed'}.",
        "Look for exposures that are logged late, or a seed that an earlier experiment used. "
        "Meanwhile rely on the CUPED figures.",
        p=p,
    )


def unmatched_clicks(clicks: Moments, *, has_slates: bool) -> Check:
    """Clicks that no impression explains. `clicks` are the pooled moments of UNMATCHED_CLICKS."""
    count, total = round(clicks.total), round(clicks.n * float(clicks.means[1]))
    return _check(
        count <= _FEW_CLICKS * total if has_slates else None,
        f"{_of(count, total, 'clicks')} match no impression, and count for no slate.",
        "Log every list that is shown, and send its `request` and the same item id with a click.",
        count=count,
    )


def unmatched_conversions(strays: int, total: int, traffic: float) -> Check:
    """Conversions by users who never entered."""
    expected = _LEAST_MATCHED * traffic * total
    return _check(
        total - strays >= math.floor(expected),
        f"{_of(strays, total, 'conversions')} are by users who never entered.",
        "Checkout probably sends another id than assignment does: join them with `identify`.",
        count=strays,
    )


def late_events(inventory: Inventory) -> Check:
    """Events that came too late for the first look that could have used them."""
    return _check(
        inventory.late <= _FEW * inventory.events,
        f"{_of(inventory.late, inventory.events, 'events')} arrived over two days late.",
        "The table has them, but a look sees only what had arrived. Send events within two days.",
        count=inventory.late,
    )


def rejected_events(rejected: int, inventory: Inventory) -> Check:
    """Events that the service refused."""
    return _check(
        rejected <= _FEW * (inventory.events + rejected),
        f"The service rejected {rejected:,} events while this experiment ran.",
        "Mend what the console's Events page names, or `rejected` in the replies of /v1/events.",
        count=rejected,
    )


def unreadable_rows(problems: Problems) -> Check | None:
    """Rows of the given files that could not be read, and what the reader assumed."""
    if not (problems.count or problems.notes):
        return None
    left_out = [f"Rows left out: {problems.summary()}"] if problems.count else []
    return _check(
        not problems.count,
        " ".join(text.rstrip(".") + "." for text in left_out + problems.notes),
        "Mend these rows and run it again.",
        count=problems.count,
    )


def untested(shares: Mapping[str, float]) -> Check | None:
    """Arms whose users mostly saw something else than their recommender."""
    if not shares:
        return None
    arms = ", ".join(f"{arm} ({share:.0%})" for arm, share in shares.items())
    return _check(
        False,
        f"Most lists were fallbacks in {arms}, and such an arm was not tested.",
        "It is being judged on another's lists. Mend its recommender, or raise `timeout_ms`.",
    )


def fading(halves: tuple[MetricByArm, MetricByArm] | None, *, blind: bool) -> Check:
    """Whether the lift is nearer to none in the second half of users' windows than in the first.

    The halves are taken as independent. Users who are active in both make that cautious.
    """
    if blind:
        return Check(ok=None, detail="Hidden while the report is blind.")
    changes = {arm: _fading_p(halves, arm) for arm in halves[0].others} if halves else {}
    tested = {arm: p for arm, p in zip(changes, holm(list(changes.values())), strict=True) if p}
    if not tested:
        return Check(ok=None, detail="It needs the lift in both halves of finished windows.")
    faded = [arm for arm, p in tested.items() if p < _FADING_LEVEL]
    return _check(
        not faded,
        f"The effect of {', '.join(faded)} fades in the second half of users' windows."
        if faded
        else "No effect is seen to fade in the second half of users' windows.",
        "It may be novelty, or purchases only brought forward. Test with a longer `window_days`.",
        p=min(tested.values()),
    )


def _fading_p(halves: tuple[MetricByArm, MetricByArm], arm: str) -> float | None:
    """One-sided, for a change against the direction of the effect over the whole window."""
    control = halves[0].experiment.control
    early, late = (_log_ratio(contrast(half.arms[control], half.arms[arm])) for half in halves)
    if early is None or late is None:
        return None
    # Weighted by precision, the overall effect is independent of the change.
    direction = math.copysign(1, early[0] / early[1] + late[0] / late[1])
    z = direction * (early[0] - late[0]) / math.sqrt(early[1] + late[1])
    return two_sided_p(z) / 2 if z > 0 else 1 - two_sided_p(z) / 2


def _log_ratio(found: Contrast | None) -> tuple[float, float] | None:
    """The log of arm over control, and its variance."""
    if found is None or found.rests_on_a_constant or min(found.control.mean, found.arm.mean) <= 0:
        return None
    variance = sum(sample.error / sample.mean**2 for sample in (found.control, found.arm))
    return math.log(found.arm.mean / found.control.mean), variance
