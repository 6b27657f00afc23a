"""Alerts between looks, from the confidence sequence on all users so far."""

from datetime import datetime

from armwise.results.decision import HarmAlert
from armwise.stats import sequence_bound
from armwise.verdict import wording
from armwise.verdict.evidence import Evidence, judge_guardrail, primary_evidence
from armwise.verdict.observations import Observations, Snapshot, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.variations import Variation


def cutoffs_so_far(rules: Rules, at: datetime) -> dict[str, datetime | None]:
    """Everyone, open windows included, but for a metric such as retention only the mature."""
    end = min(at, rules.stop or at)
    return {c.metric: end - c.period if c.mature_only else None for c in rules.judged}


def so_far(rules: Rules, observed: Observations) -> Snapshot:
    """The judged metrics on all users so far."""
    metrics = Variation().measure(rules, observed, cutoffs_so_far(rules, observed.at))
    return Snapshot(observed.at, observed.users(Subset()), metrics)


def harm_alerts(rules: Rules, now: Snapshot) -> list[HarmAlert]:
    """Each arm and metric that is harmed. They show no figure, so a blind report may have them.

    A small arm on a skewed metric cannot get a verdict, but a broken canary must still be seen.
    So it is tested with the larger of the two variances.
    """
    if now.total == 0:
        return []
    rules = rules.at(now.at)
    bound = sequence_bound(now.total, rules.alpha_per_arm / (1 + len(rules.guardrails)))
    alerts = []
    for arm in rules.treatments:
        if _score(primary_evidence(rules, now, arm), rules.paired) <= -bound:
            why = wording.harm_to_primary(rules, arm, now.at)
            alerts.append(HarmAlert(metric=rules.primary.metric, arm=arm, why=why, at=now.at))
        for criterion in rules.guardrails:
            finding = judge_guardrail(
                rules, now, arm, criterion, to_hold=bound, to_break=bound, despite_skew=True
            )
            if finding.result.status == "broken":
                why = wording.harm_to_guardrail(rules, arm, criterion, now.at)
                alerts.append(HarmAlert(metric=criterion.metric, arm=arm, why=why, at=now.at))
    return alerts


def _score(evidence: Evidence, paired: bool) -> float:
    if (found := evidence.despite_skew) and not paired:
        return evidence.criterion.sign * found.z
    return evidence.score
