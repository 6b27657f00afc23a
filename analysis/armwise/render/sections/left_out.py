"""The metrics for which the app sends nothing, and what to send."""

from armwise.render.outline.blocks import Cell, Section, TableBlock, note
from armwise.render.outline.comparisons import introduced
from armwise.render.text import listed, sentence
from armwise.results.report import Report

ORDER = 400


def section(report: Report) -> Section:
    names: dict[str, list[str]] = {}
    for name, advice in report.left_out.items():
        names.setdefault(advice, []).append(name)
    rows = [
        [Cell(", ".join(some)), Cell(sentence(advice), coded=True)]
        for advice, some in names.items()
    ]
    tables = [TableBlock(["Metric", "What it needs"], rows)] if rows else []
    blocks = introduced("The log cannot give these.", tables)
    brief = note(f"{listed(list(report.left_out), most=30)}. --json and --out say what each needs.")
    return Section("left-out", "Metrics left out", blocks, brief=[brief])
