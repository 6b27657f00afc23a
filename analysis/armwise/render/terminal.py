"""The report in a terminal: the verdict, what threatens it, and the table."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.console import cell, make_console, new_table
from armwise.render.outline import units
from armwise.render.outline.blocks import Block, Paragraph, TableBlock
from armwise.render.outline.checks import advice, check_tally, check_title, finding, notable_checks
from armwise.render.outline.comparisons import (
    FEW_ARMS,
    ComparedArm,
    by_arm,
    compare_arm,
    pooled,
    reasons,
)
from armwise.render.outline.primary import (
    GUARDRAIL_STATUS,
    all_users_caveat,
    guardrail_terms,
)
from armwise.render.outline.readings import ranked, treatments, users
from armwise.render.outline.summary import summarise
from armwise.render.plots import Tone
from armwise.render.sections import dropped, holdback
from armwise.render.sections.offline import disagreement
from armwise.render.sections.primary import LIMITED, adjusted_effects, forecast_table
from armwise.render.text import listed, shorten
from armwise.results.report import Report

_COLOURS: dict[Tone | None, str] = {"good": "green", "bad": "red", "warn": "yellow"}
_LONGEST_NAME = 20


def print_report(report: Report, console: Console | None = None) -> None:
    """Print a report that fits 80 columns and needs no colour."""
    out = console or make_console()
    _verdict(out, report)
    _checks(out, report)
    if not users(report):
        return
    _blocks(out, [*filter(None, [forecast_table(report)]), *holdback.section(report).blocks])
    _guardrails(out, report)
    _pooled(out, report)
    if by_arm(report) and treatments(report):
        _comparisons(out, report)
    _blocks(out, dropped.section(report).blocks)
    _remarks(out, report)


def _say(out: Console, text: str, style: str = "") -> None:
    for line in cell(text, style).wrap(out, out.width, overflow="fold"):
        line.rstrip()
        out.print(line)


def _verdict(out: Console, report: Report) -> None:
    summary = summarise(report)
    _say(out, f"{report.experiment}: {summary.headline}", f"bold {_COLOURS.get(summary.tone, '')}")
    _say(out, summary.why)
    for remark in summary.remarks:
        _say(out, remark.text, _COLOURS.get(remark.tone, ""))
    out.print()
    _say(out, summary.context, "dim")
    for fact in summary.facts:
        _say(out, f"{fact.label}: {fact.value}" + (f" ({fact.note})" if fact.note else ""))
    for small in summary.notes:
        _say(out, small.text, "dim")


def _checks(out: Console, report: Report) -> None:
    if report.checks:
        _say(out, f"Checks: {check_tally(report)}")
    for name, check in notable_checks(report).items():
        said = f"{check_title(name)}: {finding(check)} {advice(report, check)}"
        mark, style = ("!", "yellow") if check.ok is False else ("-", "")
        _say(out, f"{mark} {said}", style)


def _blocks(out: Console, blocks: Sequence[Block]) -> None:
    for place, block in enumerate(blocks):
        if not place or isinstance(block, TableBlock):
            out.print()
        if isinstance(block, Paragraph):
            _say(out, block.text, "dim" if block.note else "")
        elif isinstance(block, TableBlock):
            table = new_table(*(title.lower() for title in block.titles), left=min(block.numeric))
            for row in block.rows:
                table.add_row(*(cell(f"{c.text} ({c.note})" if c.note else c.text) for c in row))
            out.print(table)


def _guardrails(out: Console, report: Report) -> None:
    if report.blind or not report.decision.guardrails:
        return
    table = new_table("guardrail", "arm", "status", "limit", "plausible change", left=3)
    for guardrail in report.decision.guardrails:
        _, limit, found = guardrail_terms(report, guardrail)
        words, tone = GUARDRAIL_STATUS[guardrail.status]
        status = cell(words, _COLOURS[tone])
        table.add_row(cell(guardrail.metric), cell(guardrail.arm), status, cell(limit), cell(found))
    out.print()
    out.print(table)


def _pooled(out: Console, report: Report) -> None:
    if not pooled(report):
        return
    out.print()
    if report.design != "interleave":
        entered = [f"{name} {numbers.count(arm.users)}" for name, arm in report.arms.items()]
        _say(out, f"Users by arm: {listed(entered, most=len(entered))}")
    table = new_table("metric", "all arms together")
    for name, _, value in pooled(report):
        table.add_row(cell(name), cell(value))
    out.print(table)
    for text in reasons((name, m.pooled.reason) for name, m, _ in pooled(report) if m.pooled):
        _say(out, text, "dim")


def _comparisons(out: Console, report: Report) -> None:
    arms, names = treatments(report), by_arm(report)
    if report.plan is not None and not report.blind:
        out.print()
        _say(out, f"All users so far. {all_users_caveat(report)}")
    if len(arms) <= FEW_ARMS:
        for arm in arms:
            sizes = [_with_size(report, a) for a in (arm, report.control)]
            rows = [row for name in names for row in _rows(report, name, name, arm)]
            _table(out, report, " against ".join(sizes), "metric", rows)
    else:
        deciding = [name for name in names if report.metrics[name].role in ("primary", "guardrail")]
        for name in deciding:
            rows = [row for arm in ranked(report, arms) for row in _rows(report, arm, name, arm)]
            _table(out, report, f"{name} against {report.control}", "", rows)
        if rest := len(names) - len(deciding):
            _say(out, f"--json and --out have {plural(rest, 'more metric')}.", "dim")
    out.print()
    key = "p is adjusted for the number of comparisons."
    shown = (compare_arm(report, name, arm) for name in names for arm in arms)
    if any(row.reading.brief.endswith("?") for row in shown):
        key += " ? marks a lean, which no verdict backs."
    if any(report.metrics[name].limited for name in names):
        key += f" {LIMITED}"
    _say(out, key, "dim")


def _with_size(report: Report, arm: str) -> str:
    if report.design == "interleave":
        return arm
    return f"{arm} ({plural(report.arms[arm].users, 'user')})"


def _rows(report: Report, label: str, name: str, arm: str) -> Iterator[tuple[str, ComparedArm]]:
    yield label, compare_arm(report, name, arm)
    if report.metrics[name].limited:
        yield "  limited", compare_arm(report, name, arm, limited=True)


def _table(
    out: Console, report: Report, title: str, first: str, rows: Sequence[tuple[str, ComparedArm]]
) -> None:
    table = new_table(first, "control", "arm", "change", f"{units.level(report)} interval", "p", "")
    for name, row in rows:
        if row.measured or not row.reason:
            unit = " ms" if row.metric.unit == "ms" else f" {report.currency}"
            values = (row.control_value, row.arm_value, row.change, row.interval)
            table.add_row(
                cell(name),
                *(cell(text.removesuffix(unit)) for text in values),
                cell(row.p.replace(" ", "")),
                cell(row.reading.brief, _COLOURS.get(row.reading.tone, "")),
                style="bold" if row.name == report.primary == name else "",
            )
    if out.measure(table, options=out.options.update_width(1000)).maximum > out.width:
        table.padding = 0
        for column in table.columns[1:]:
            column.no_wrap = out.width >= 80  # a name folds before a number does
    out.print()
    _say(out, title, "bold")
    if table.rows:
        out.print(table)
    for text in reasons((shorten(name, _LONGEST_NAME), row.reason) for name, row in rows):
        _say(out, text, "dim")


def _remarks(out: Console, report: Report) -> None:
    if report.currency:
        _say(out, f"Money is in {report.currency}.", "dim")
    if len(treatments(report)) <= FEW_ARMS and (adjusted := adjusted_effects(report)):
        _say(out, adjusted)
    for arm in treatments(report):
        if (said := disagreement(report, arm)) and said.tone:
            _say(out, f"Online and offline metrics. {said.text}", _COLOURS[said.tone])
    for arm, result in {} if report.blind else report.bought_anyway.items():
        if result.share is not None:
            ends = numbers.interval(result.interval, numbers.percent)
            share = f"{numbers.percent(result.share)} ({ends})"
            _say(out, f"{arm}: {share} of attributed revenue would have been bought anyway.")
    if report.left_out:
        names = listed(list(report.left_out), most=30)
        _say(out, f"Left out (--json and --out say what each needs): {names}.", "dim")
