"""Every metric, on all users so far."""

from armwise.files.names import plural
from armwise.render.outline.blocks import Block, Cell, Group, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import (
    FEW_ARMS,
    by_arm,
    compare_arm,
    compared_table,
    comparison_table,
    metric_cell,
    per_arm,
    pooled,
    reasons,
)
from armwise.render.outline.primary import LIMITED, all_users_caveat
from armwise.render.outline.readings import ranked, treatments
from armwise.results.report import Report

ORDER = 115
_HOW_TO_READ = (
    "The dot is the best estimate of the change, the bar its interval, and the upright line no "
    "change. A reading allows for the number of comparisons, so a bar can just miss the line and "
    "still be no clear change."
)


def section(report: Report) -> Section:
    names, arms = by_arm(report), treatments(report)
    top = _pooled(report)
    tables = per_arm(report, arms, lambda arm: comparison_table(report, arm, names))
    if not tables:
        return Section("metrics", "All metrics", top)
    if report.plan is not None and not report.blind:
        top.append(Paragraph(all_users_caveat(report)))
    limited = [note(LIMITED)] if any(report.metrics[name].limited for name in names) else []
    blocks = [*top, *tables, *limited]
    if report.design != "interleave":  # a preference has no lift to draw
        blocks.append(note(_HOW_TO_READ, legend=True))
    briefly = _arm_by_arm(report) if len(arms) <= FEW_ARMS else _deciding(report)
    key = "p is adjusted for the number of comparisons."
    shown = (compare_arm(report, name, arm) for name in names for arm in arms)
    if any(row.reading.brief.endswith("?") for row in shown):
        key += " ? marks a lean, which no verdict backs."
    key += f" Money is in {report.currency}." if report.currency else ""
    return Section("metrics", "All metrics", blocks, brief=[*top, *briefly, note(key), *limited])


def _pooled(report: Report) -> list[Block]:
    found = pooled(report)
    rows = [[metric_cell(name, metric), Cell(value)] for name, metric, value in found]
    gaps = reasons((name, metric.pooled.reason) for name, metric, _ in found if metric.pooled)
    table = TableBlock(["Metric", "All arms together"], rows, numeric=(1,))
    return [table, *map(note, gaps)] if rows else []


def _arm_by_arm(report: Report) -> list[Block]:
    def sized(arm: str) -> str:
        users = plural(report.arms[arm].users, "user")
        return arm if report.design == "interleave" else f"{arm} ({users})"

    names, control = by_arm(report), sized(report.control)
    return [
        Group(f"{sized(arm)} against {control}", comparison_table(report, arm, names))
        for arm in treatments(report)
    ]


def _deciding(report: Report) -> list[Block]:
    """With many arms: a table for each metric that decides, with a row for each arm."""
    names, arms = by_arm(report), ranked(report, treatments(report))
    deciding = [name for name in names if report.metrics[name].role in ("primary", "guardrail")]
    blocks: list[Block] = [
        Group(
            f"{name} against {report.control}",
            compared_table(report, ("", "Arm"), [(Cell(arm), name, arm) for arm in arms]),
        )
        for name in deciding
    ]
    if rest := len(names) - len(deciding):
        blocks.append(note(f"--json and --out have {plural(rest, 'more metric')}."))
    return blocks
