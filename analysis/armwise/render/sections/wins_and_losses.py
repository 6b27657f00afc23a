"""On which metrics the leading arm is better or worse than the control."""

from armwise.files.names import plural
from armwise.render.outline.blocks import (
    Block,
    Cell,
    Columns,
    Group,
    Paragraph,
    Section,
    TableBlock,
    note,
)
from armwise.render.outline.comparisons import ComparedArm, by_arm, compare_arm, metric_cell
from armwise.render.outline.primary import judged_guardrails
from armwise.render.outline.readings import contenders, ranked
from armwise.render.text import listed
from armwise.results.report import Report

ORDER = 35
_WINS, _LOSSES = ("better", "leans better"), ("harm alert", "worse", "leans worse")
_MOST_ROWS = 3
_GUARDRAILS = {"broken": "broken", "undecided": "not yet shown to hold", "holds": "held"}


def section(report: Report) -> Section:
    title, arms = "Where it wins and loses", ranked(report, contenders(report))
    # A holdback's own section has its metrics.
    hidden = report.blind or report.decision.verdict == "invalid" or report.design == "holdback"
    if hidden or not arms:
        return Section("wins", title)
    arm = arms[0]
    rows = [
        compare_arm(report, name, arm, limited=bool(report.metrics[name].limited))
        for name in by_arm(report)
        if report.metrics[name].role != "describes"
    ]
    found = {
        words: [row for row in rows if row.reading.words == words] for words in _WINS + _LOSSES
    }
    moved = {words: some for words, some in found.items() if some}
    said = [*_unmoved(rows, bool(moved)), *_guardrails(report, arm)]
    if any(words.startswith("leans") for words in moved):
        said.append(note("A lean has a small p, but no verdict backs it."))
    if limited := [row.name for row in rows if row.metric.limited]:
        said.append(note(f"For {listed(limited)}, extreme users are limited, as in the verdict."))
    sides = [
        Columns(groups)
        for side in (_WINS, _LOSSES)
        if (
            groups := [_group(words.capitalize(), moved[words]) for words in side if words in moved]
        )
    ]
    blocks: list[Block] = [Columns(sides), *said] if sides else [*said]
    lines = [
        Paragraph(f"{words.capitalize()}: {_in_a_line(some)}.") for words, some in moved.items()
    ]
    gist = f"{arm} against {report.control}"
    gist += f", as the leader of {len(arms)} arms" if len(arms) > 1 else ""
    return Section("wins", title, blocks, folded=False, gist=gist, brief=[*lines, *said])


def _group(title: str, rows: list[ComparedArm]) -> Group:
    cells = [
        [
            metric_cell(row.name, row.metric),
            Cell(row.change, row.interval if row.effect.diff_ci else "", row.reading.tone),
        ]
        for row in rows[:_MOST_ROWS]
    ]
    blocks: list[Block] = [TableBlock([], cells, numeric=(1,))]
    if rest := rows[_MOST_ROWS:]:
        blocks.append(note(f"Also {_in_a_line(rest)}."))
    return Group(title, blocks)


def _in_a_line(rows: list[ComparedArm]) -> str:
    return listed([f"{metric_cell(row.name, row.metric).brief} {row.change}" for row in rows])


def _unmoved(rows: list[ComparedArm], others_moved: bool) -> list[Paragraph]:
    names = [row.name for row in rows if row.reading.words == "no clear change"]
    if not names:
        return []
    counted = plural(len(names), "other metric" if others_moved else "metric")
    return [Paragraph(f"No clear change in {listed(names) if len(names) <= 3 else counted}.")]


def _guardrails(report: Report, arm: str) -> list[Paragraph]:
    own = [one for one in judged_guardrails(report) if one.arm == arm]
    return [
        Paragraph(f"Guardrails {words}: {listed(names)}.")
        for status, words in _GUARDRAILS.items()
        if (names := [one.metric for one in own if one.status == status])
    ]
