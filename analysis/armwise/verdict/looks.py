"""One look: who is judged, against which bound, and whether a verdict survives every doubt."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from msgspec import structs

from armwise.results.decision import Verdict
from armwise.results.record import Folds, Progress, RecordedLook
from armwise.stats import normal_bound, spending_bound
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict import wording
from armwise.verdict.doubts import Doubt, find_doubts, untested_arms
from armwise.verdict.dropping import losers, split_of, users_of_dropped_arms
from armwise.verdict.findings import Bounds, Finding, as_look, by_gain, examine
from armwise.verdict.later_users import later_users_disagree
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import FIRST_DAYS, Calendar, Reached
from armwise.verdict.variations import Variation, together

# A test may end for futility from half of its plan on, once a win has under a 5% chance.
_FUTILE_FROM, _UNLIKELY = 0.5, 1.645
# While every z is under this, the test goes on, so that a worse arm is still called worse.
# Near the end it takes a lower z, as a loss too can then be out of reach.
LOOKS_WORSE = -1
# A guardrail that nobody is mature for yet has a bound that nothing reaches.
_LEAST_SHARE = 0.001
# Traffic that grows by no more than this factor counts as steady.
_CHANCE_GROWTH = 1.05

_LATER_USERS = Doubt(
    check="later_users",
    found="the users who entered later do not show what the first ones do",
    advice="The first to enter are mostly regulars: see the effect over time, and by segment.",
)


def take_look(rules: Rules, past: Sequence[Reached], observed: Observations) -> RecordedLook | None:
    """The look at a midnight, given the `progress` of each earlier one. None if none is due."""
    rules = rules.at(observed.at)
    calendar = Calendar.of(rules, observed)
    cutoffs = calendar.cutoffs(past[-1] if past else {})
    if cutoffs is None or (rules.dropped_treatments and not rules.treatments):
        return None
    users = observed.users(Subset(entered_by=cutoffs[rules.primary.metric]))
    if not any(users.values()):
        return None
    snapshot = Snapshot(observed.at, users, Variation().measure(rules, observed, cutoffs))
    progress = _progress(calendar, observed, cutoffs, snapshot)
    bounds = bounds_at(rules, [*past, progress])
    return _Look(calendar, observed, snapshot, progress, bounds).conclude()


def bounds_at(rules: Rules, looks: Sequence[Reached]) -> Bounds:
    """The bounds at the last of some looks. Each metric spends its alpha at its own pace."""

    def bound(metric: str, alpha: float) -> float:
        steps = [(max(at[metric].users, 1), max(at[metric].share, _LEAST_SHARE)) for at in looks]
        return spending_bound(_paced(steps), alpha)

    alpha, count = rules.alpha_per_arm, len(rules.guardrails)
    return Bounds(
        bound(rules.primary.metric, alpha),
        {
            guardrail.metric: (
                bound(guardrail.metric, alpha),
                bound(guardrail.metric, alpha / count),
            )
            for guardrail in rules.guardrails
        },
    )


def _paced(steps: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """While traffic grows, alpha is saved for the looks that will have most of the users.

    A look then spends by its share of the users that the last seven looks' rate would bring.
    """
    paced = list(steps[:FIRST_DAYS])
    for (users_then, share_then), (users, share) in zip(steps, steps[FIRST_DAYS:], strict=False):
        rate = max(users - users_then, 0) / max(share - share_then, _LEAST_SHARE)
        of_users = users / (users + rate / _CHANCE_GROWTH * (1 - share))
        # Each look must spend something.
        paced.append((users, min(share, max(of_users, paced[-1][1] + _LEAST_SHARE))))
    return paced


def futility_bound(rules: Rules, share: float) -> float:
    """Under this z a win is unlikely by the end, at this share of the plan. Early on none is."""
    if share < _FUTILE_FROM:
        return -math.inf
    return normal_bound(rules.alpha_per_arm) * math.sqrt(share) - _UNLIKELY * math.sqrt(1 - share)


def _progress(
    calendar: Calendar, observed: Observations, cutoffs: Mapping[str, datetime], seen: Snapshot
) -> dict[str, Progress]:
    rules, found = calendar.rules, dict[str, Progress]()
    for criterion in rules.judged:
        cutoff, primary = cutoffs[criterion.metric], found.get(rules.primary.metric)
        if primary is None:
            share = calendar.share(criterion, cutoffs, seen.total)
        elif cutoff == primary.cutoff and cutoff < calendar.last_entry(criterion):
            share = primary.share
        else:
            entrants = sum(observed.users(Subset(entered_by=cutoff)).values())
            # The last look waits until it has all the users that the primary metric has.
            short = min(entrants, (rules.planned_users or 1) - 1)
            share = calendar.share(criterion, cutoffs, short)
        counted = _compared(rules, seen, criterion.metric)
        found[criterion.metric] = Progress(cutoff=cutoff, users=counted, share=share)
    return found


def _compared(rules: Rules, seen: Snapshot, metric: str) -> int:
    """A metric's users or, after a drop, as many as the first split would need to match them."""
    users = {arm: moments.n for arm, moments in seen.metrics.get(metric, {}).items()}
    if not rules.drops:
        return sum(users.values())
    left = rules.weights_at(seen.at)
    return round(sum(users.get(arm, 0) for arm in left) / sum(left.values()))


@dataclass(frozen=True)
class _Claim:
    """A verdict that the look's z reach, and that has yet to survive the doubts."""

    verdict: Verdict
    # Whether the findings of the look, or of a variation, reach it.
    holds: Callable[[Sequence[Finding]], bool]
    # The arms whose primary effect it rests on, and whether they are better (1) or not (-1).
    arms: Sequence[str]
    direction: int


@dataclass(frozen=True)
class _Look:
    calendar: Calendar
    observed: Observations
    snapshot: Snapshot
    progress: dict[str, Progress]
    bounds: Bounds

    @property
    def rules(self) -> Rules:
        return self.calendar.rules

    @property
    def users(self) -> Subset:
        return Subset(entered_by=self.progress[self.rules.primary.metric].cutoff)

    @cached_property
    def findings(self) -> list[Finding]:
        return examine(self.rules, self.snapshot, self.bounds)

    @cached_property
    def doubts(self) -> list[Doubt]:
        return find_doubts(self.rules, self.observed, self.users)

    def conclude(self) -> RecordedLook:
        rules = self.rules
        if not (rules.paired or split_of(rules, self.observed, self.users).ok):
            return self._recorded("invalid", wording.WRONG_SPLIT)
        last = all(progress.share >= 1 for progress in self.progress.values())
        held: tuple[_Claim, list[Doubt]] | None = None
        for claim in self._claims(last=last):
            objections = self._objections(claim)
            if not objections:
                return self._given(claim)
            held = held or (claim, objections)
        verdict: Verdict = "inconclusive" if last else "continue"
        if held and held[0].verdict != "inconclusive":
            claim, objections = held
            why = wording.held_back(rules, claim.verdict, claim.arms, objections, ended=last)
            if last:
                why += wording.untested(untested_arms(rules, self.observed, self.users))
            return self._recorded(verdict, why, held_back=objections)
        why = wording.undecided(rules, self.findings, self.snapshot.total, ended=last)
        return self._recorded(verdict, why + self._caveats() if last else why)

    def _claims(self, *, last: bool) -> list[_Claim]:
        """The arms that could ship, the best first; else keeping the control; else futility."""
        findings = self.findings
        if ready := by_gain([finding for finding in findings if finding.can_ship]):
            return [_Claim("ship", _can_ship(finding.arm), [finding.arm], 1) for finding in ready]
        if findings and _all_ruled_out(findings):
            return [
                _Claim("keep_control", _all_ruled_out, [f.arm for f in findings if f.worse], -1)
            ]
        # The share of the expected entrants can only lower the bound, so it is asked for last.
        share = self.progress[self.rules.primary.metric].share
        if last or not findings or not _futile(futility_bound(self.rules, share))(findings):
            return []
        expected = self.calendar.expected_entrants(self.observed.entry_days())
        gone, judged_gone = (
            users_of_dropped_arms(self.rules, self.observed, some)
            for some in (Subset(), self.users)
        )
        share = min(share, (self.snapshot.total - judged_gone) / max(expected - gone, 1))
        bound = futility_bound(self.rules, share)
        futile, may_lose = _futile(bound), min(LOOKS_WORSE, -bound)
        if not futile(findings) or all(f.primary.score < may_lose for f in findings):
            return []
        return [_Claim("inconclusive", futile, [f.arm for f in findings if not f.ruled_out], -1)]

    def _objections(self, claim: _Claim) -> list[Doubt]:
        """What the claim does not survive."""
        failed = [
            doubt
            for doubt in self.doubts
            if not (doubt.variations and all(self._holds(claim, v) for v in doubt.variations))
        ]
        if not failed and len(self.doubts) > 1:
            all_at_once = together([doubt.variations[0] for doubt in self.doubts])
            failed = [] if self._holds(claim, all_at_once) else self.doubts
        if failed:
            return failed
        rules, observed = self.rules, self.observed
        disagree = (later_users_disagree(rules, observed, a, claim.direction) for a in claim.arms)
        return [_LATER_USERS] if any(disagree) else []

    def _holds(self, claim: _Claim, variation: Variation) -> bool:
        rules = self.rules
        cutoffs = {metric: progress.cutoff for metric, progress in self.progress.items()}
        again = replace(self.snapshot, metrics=variation.measure(rules, self.observed, cutoffs))
        compared = claim.arms if rules.paired else [rules.control, *claim.arms]
        if any(again.moments(rules.primary.metric, arm).n < FEW_USERS for arm in compared):
            return False
        if variation.factors:  # a scaled share is no count of users
            rules = replace(rules, primary=replace(rules.primary, share=False))
        return claim.holds(examine(rules, again, self.bounds))

    def _given(self, claim: _Claim) -> RecordedLook:
        rules = self.rules
        if claim.verdict == "inconclusive":
            why = wording.futile(rules, self.findings, self.snapshot.total)
            return self._recorded("inconclusive", why + self._caveats())
        deciding = [rules.control, *claim.arms] if claim.arms else []
        folds = {a: sums for a, sums in self.observed.folds(self.users).items() if a in deciding}
        if claim.verdict == "ship":
            why = wording.shipped(rules, claim.arms[0], self.findings)
            return self._recorded("ship", why, arm=claim.arms[0], folds=folds)
        return self._recorded("keep_control", wording.kept(rules, self.findings), folds=folds)

    def _may_drop(self) -> bool:
        """A drop is for good, so none rests on data that is in doubt."""
        rules, observed, everyone = self.rules, self.observed, Subset()
        if not rules.drop_losers or len(rules.treatments) < 2:
            return False
        return split_of(rules, observed, everyone).ok and not find_doubts(rules, observed, everyone)

    def _caveats(self) -> str:
        """What a test that ends with no winner may have missed."""
        untested = untested_arms(self.rules, self.observed, self.users)
        doubts = [doubt for doubt in self.doubts if not (untested and doubt.check == "fallback")]
        return wording.untested(untested) + wording.in_doubt(doubts)

    def _recorded(
        self,
        verdict: Verdict,
        why: str,
        *,
        arm: str | None = None,
        held_back: Sequence[Doubt] = (),
        folds: dict[str, Folds] | None = None,
    ) -> RecordedLook:
        share = self.progress[self.rules.primary.metric].share
        sound = verdict not in ("continue", "invalid") and not self.doubts
        lifts = {finding.arm: finding.primary.log_lift for finding in self.findings if sound}
        look = as_look(
            self.snapshot, self.findings, self.bounds, share, [d.check for d in held_back]
        )
        if verdict == "continue" and self._may_drop():
            look = structs.replace(look, losers=losers(self.calendar, self.observed, self.findings))
        return RecordedLook(
            look=look,
            progress=self.progress,
            verdict=verdict,
            arm=arm,
            why=why,
            guardrails=[g.result for finding in self.findings for g in finding.guardrails],
            lifts={arm: lift for arm, lift in lifts.items() if lift},
            folds=folds or {},
        )


def _can_ship(arm: str) -> Callable[[Sequence[Finding]], bool]:
    return lambda findings: any(finding.arm == arm and finding.can_ship for finding in findings)


def _all_ruled_out(findings: Sequence[Finding]) -> bool:
    return all(finding.ruled_out for finding in findings)


def _futile(bound: float) -> Callable[[Sequence[Finding]], bool]:
    return lambda findings: (
        bound > -math.inf
        and all(
            finding.ruled_out or (finding.primary.is_telling and finding.primary.score < bound)
            for finding in findings
        )
    )
