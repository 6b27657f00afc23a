"""What else users did, and how the recommenders ran."""

from armwise.render.outline.blocks import Cell, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import (
    by_arm,
    comparison_table,
    per_arm,
    pooled,
    reasons,
)
from armwise.render.outline.primary import all_users_caveat
from armwise.render.outline.readings import (
    treatments,
)
from armwise.results.report import Report

ORDER = 160
_HOW_TO_READ = (
    "The dot is the best estimate of the change, the bar its interval, and the upright line no "
    "change. A reading allows for the number of comparisons, so a bar can just miss the line and "
    "still be no clear change."
)


def section(report: Report) -> Section:
    names = [
        name
        for name in by_arm(report)
        if name != report.primary and report.metrics[name].family in ("online", "service")
    ]
    blocks = per_arm(report, treatments(report), lambda arm: comparison_table(report, arm, names))
    if blocks:
        intro = "These explain the result, and do not decide it."
        if report.plan is not None:
            guarded = (
                " A guardrail is judged at the looks, above." if report.plan.guardrails else ""
            )
            intro += f"{guarded} {all_users_caveat(report)}"
        blocks.insert(0, Paragraph(intro))
        if report.design != "interleave":  # a preference has no lift to draw
            blocks.append(note(_HOW_TO_READ, legend=True))
    if rows := [[Cell(name, metric.about), Cell(value)] for name, metric, value in pooled(report)]:
        gaps = reasons((name, m.pooled.reason) for name, m, _ in pooled(report) if m.pooled)
        table = TableBlock(["Metric", "All arms together"], rows, numeric=(1,))
        blocks = [table, *map(note, gaps), *blocks]
    return Section("metrics", "Other metrics", blocks)
