"""The verdict of a finished test, which is looked at once."""

from collections.abc import Mapping
from datetime import datetime

from armwise.results.decision import Decision, Verdict
from armwise.stats import Moments, normal_bound
from armwise.stats.shrinkage import Prior
from armwise.verdict import wording
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.findings import Bounds, Finding, as_look, by_gain
from armwise.verdict.forecast import forecasts
from armwise.verdict.observations import Snapshot
from armwise.verdict.rules import Criterion, Rules


def decide_fixed(
    primary: Criterion,
    control: str,
    arms: Mapping[str, Moments],
    *,
    at: datetime,
    alpha: float = 0.05,
    ratio_ok: bool | None = None,
) -> Decision:
    """Judge every arm against the control, with Holm's correction as in `p_adjusted`."""
    treatments = tuple(arm for arm in arms if arm != control)
    rules = Rules(control=control, treatments=treatments, weights={}, primary=primary, alpha=alpha)
    snapshot = Snapshot(at, {arm: arms[arm].n for arm in arms}, {primary.metric: arms})
    evidence = {arm: primary_evidence(rules, snapshot, arm) for arm in treatments}
    bound = _holm_bound([abs(e.score) for e in evidence.values() if e.found], alpha)
    findings = [Finding(arm, evidence[arm], bound) for arm in treatments]
    verdict, arm, why = _conclude(rules, findings, snapshot.total, ratio_ok)
    forecast = {} if verdict == "invalid" else forecasts(rules, snapshot, Prior())
    return Decision(
        verdict=verdict,
        arm=arm,
        why=why + wording.forecast(rules, verdict, arm, forecast),
        rule="fixed_horizon",
        note=wording.FIXED_HORIZON_NOTE,
        looks=[as_look(snapshot, findings, Bounds(bound))],
        forecast=forecast,
    )


def _conclude(
    rules: Rules, findings: list[Finding], users: int, ratio_ok: bool | None
) -> tuple[Verdict, str | None, str]:
    if ratio_ok is False:
        return "invalid", None, wording.WRONG_SPLIT
    if ready := by_gain([finding for finding in findings if finding.can_ship]):
        return "ship", ready[0].arm, wording.shipped(rules, ready[0].arm, findings)
    if findings and all(finding.ruled_out for finding in findings):
        return "keep_control", None, wording.kept(rules, findings)
    return "inconclusive", None, wording.undecided(rules, findings, users, ended=True)


def _holm_bound(scores: list[float], alpha: float) -> float:
    """The one bound that passes just the scores that Holm's steps pass."""
    bound = normal_bound(alpha / max(len(scores), 1))
    for passed, score in enumerate(sorted(scores, reverse=True)):
        step = normal_bound(alpha / (len(scores) - passed))
        if score < step:
            break
        bound = step
    return bound
