"""Anything wrong: harm alerts, broken guardrails and failed checks."""

from armwise.render.outline.blocks import Paragraph, Section
from armwise.render.outline.checks import advice, check_title, failed_checks, finding
from armwise.render.outline.primary import guardrail_terms, judged_guardrails
from armwise.render.outline.summary import raised
from armwise.render.text import listed, sentence
from armwise.results.report import Report

ORDER = 20
BEFORE_ANY_USER = True
# Of each kind, the rest are only named.
_MOST_IN_FULL = 3


def section(report: Report) -> Section:
    blocks = [*_harm(report), *_broken(report), *_failed(report)]
    return Section("problems", "What is wrong", blocks, folded=False)


def _harm(report: Report) -> list[Paragraph]:
    alerts = report.decision.harm
    # An alert's own sentence has its date.
    said = [f"Harm alert: {sentence(alert.why)}" for alert in alerts]
    names = [f"{alert.arm} on {alert.metric} {raised(alert)}".rstrip() for alert in alerts]
    return _alarms(said, "harm alerts", names)


def _broken(report: Report) -> list[Paragraph]:
    broken = [one for one in judged_guardrails(report) if one.status == "broken"]
    said = []
    for guardrail in broken:
        _, limit, found = guardrail_terms(report, guardrail)
        said.append(
            f"Broken guardrail: {guardrail.arm} changes {guardrail.metric} by {found}, "
            f"and the limit is {limit}."
        )
    return _alarms(said, "broken guardrails", [f"{one.arm} on {one.metric}" for one in broken])


def _alarms(said: list[str], kind: str, names: list[str]) -> list[Paragraph]:
    if rest := names[_MOST_IN_FULL:]:
        said = [*said[:_MOST_IN_FULL], f"More {kind}: {listed(rest, most=len(rest))}."]
    return [Paragraph(text, "bad") for text in said]


def _failed(report: Report) -> list[Paragraph]:
    said = []
    for name, check in failed_checks(report).items():
        found = f"Failed check, {check_title(name).lower()}: {finding(check)}"
        said.append(Paragraph(f"{found} {advice(report, check)}".rstrip(), "warn", coded=True))
    return said
