"""What the report found by itself: a part that goes against the whole, or an interaction."""

from armwise.render.outline import units
from armwise.render.outline.blocks import Paragraph, Section, note
from armwise.render.text import shorten
from armwise.reporting.question import ATTRIBUTE, EXPERIMENT
from armwise.results.effects import Estimate
from armwise.results.report import Finding, Report

ORDER = 30

_MOST = 5
_LONGEST = 60
_HOW = (
    "The report searches the placements, segments and other tests by itself, with extreme users "
    "limited. Where there is nothing to find, it names one in under 5% of reports. The verdict "
    "is on all users together."
)


def section(report: Report) -> Section:
    """Losses first. A part is named once for each arm, on the primary metric if that shows it."""
    primary_last = sorted(report.findings, key=lambda one: one.metric == report.primary)
    first = {(one.arm, one.by, one.value): one for one in primary_last}
    found = sorted(first.values(), key=lambda one: (not _is_loss(report, one), one.p_adjusted))
    blocks = [_said(report, one) for one in found[:_MOST]]
    if len(found) > _MOST:
        blocks.append(note(f"The JSON has {len(found) - _MOST} more, under findings."))
    return Section(
        "findings", "Not the same everywhere", blocks and [*blocks, note(_HOW)], folded=False
    )


def _is_loss(report: Report, finding: Finding) -> bool:
    return ((finding.effect.diff or 0) < 0) == (report.metrics[finding.metric].better == "higher")


def _said(report: Report, finding: Finding) -> Paragraph:
    def change(estimate: Estimate) -> str:
        return "{} ({})".format(*units.change(report, report.metrics[finding.metric], estimate))

    arm, metric, value = finding.arm, finding.metric, shorten(finding.value, _LONGEST)
    here, elsewhere = change(finding.effect), change(finding.elsewhere)
    if finding.kind == "interaction":
        other = finding.by.removeprefix(EXPERIMENT)
        return Paragraph(
            f"The test {other} changes the effect of {arm}. Among users of its arm {value}, "
            f"{metric} is {here}, against {elsewhere} among its other users. What {arm} is worth "
            f"depends on how {other} ends, so decide the two together.",
            "warn",
        )
    loses = _is_loss(report, finding)
    return Paragraph(
        f"{arm} {'loses' if loses else 'wins'} {_where(finding, value)}: {metric} is {here} there, "
        f"against {elsewhere} elsewhere.",
        "bad" if loses else "good",
    )


def _where(finding: Finding, value: str) -> str:
    if finding.kind == "placement":
        return f"on the placement {value}"
    if finding.by == "returning" and value in ("new", "returning"):
        return f"among {value} users"
    return f"where {finding.by.removeprefix(ATTRIBUTE)} is {value}"
