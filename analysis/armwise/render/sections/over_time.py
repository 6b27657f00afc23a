"""The effect as users came in, the looks, and the result against what was expected."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import Block, Cell, Figure, Group, Paragraph, Section, TableBlock
from armwise.render.outline.checks import check_title
from armwise.render.outline.comparisons import per_arm
from armwise.render.outline.readings import (
    arm_look,
    contenders,
    limited_effect,
    plotted,
)
from armwise.render.plots import Axis, IntervalBar, Series, interval_plot, line_plot
from armwise.render.plots.axes import spread
from armwise.render.text import listed, shorten
from armwise.results.decision import Look
from armwise.results.report import Report

ORDER = 140
_MOST_OPEN_LOOKS = 6


def section(report: Report) -> Section:
    shown = not report.blind and report.primary in report.metrics
    effect = _effect_over_time(report) if shown else []
    expected = _against_expectation(report) if shown else []
    return Section(
        "over-time", "The effect over time", [*effect, *_looks(report), *expected], brief=()
    )


def _date_axis(moments: Sequence[datetime]) -> Axis:
    def label(seconds: float) -> str:
        return numbers.day(datetime.fromtimestamp(seconds, UTC)).rsplit(" ", 1)[0]

    return Axis("", label, ticks=spread([at.timestamp() for at in moments], 4))


def _effect_over_time(report: Report) -> list[Block]:
    arms, scope = plotted(report, contenders(report))
    known = {
        arm: [(p.at, e) for p in report.over_time if (e := p.effects.get(arm)) and e.diff_ci]
        for arm in arms
    }
    relative = all(points[-1][1].lift_ci for points in known.values() if points)
    series = []
    for arm, points in known.items():
        band, line = [], []
        for at, e in points:
            value, ends = (e.lift, e.lift_ci) if relative else (e.diff, e.diff_ci)
            if value is not None and ends:
                line.append((at.timestamp(), value))
                band.append((at.timestamp(), *ends))
        if len(line) > 1:
            series.append(Series(arm, line, band, look=arm_look(report, arm)))
    if not series:
        return []
    # The first days' intervals are so wide that fitting them would flatten the rest.
    seen = [
        0.0,
        *(end for one in series for _, *ends in one.band[len(one.band) // 5 :] for end in ends),
    ]
    spare = (max(seen) - min(seen)) * 0.15
    y = units.change_axis(report, report.metrics[report.primary], relative)
    y = replace(y, limits=(min(seen) - spare, max(seen) + spare))
    x = _date_axis([point.at for point in report.over_time])
    caption = (
        f"The change in {report.primary} among the users who had entered by each "
        f"date. The shaded {units.level(report)} interval narrows as users come in. It can leave "
        f"zero by chance on the way, so only a look gives a verdict.{scope}"
    )
    return [Figure(line_plot(f"Change in {report.primary} over time", series, x, y), caption)]


def _looks(report: Report) -> list[Block]:
    looks = report.decision.looks
    if not looks or report.decision.rule == "fixed_horizon":
        return []
    arms, scope = ([], "") if report.blind else plotted(report, contenders(report))
    table = _looks_table(report, arms)
    blocks = _looks_figure(report, arms, scope) if len(looks) > 1 else []
    held = sum(bool(look.held_back) for look in looks)
    title = f"All {len(looks)} looks" + (f", {held} of them held back" if held else "")
    blocks.append(Group(title, [table], folded=True) if len(looks) > _MOST_OPEN_LOOKS else table)
    intro = (
        "A look measures the evidence as z, the effect in units of its own noise. An arm counts as "
        "different from the control only once z passes that look's bound."
    )
    if held:
        intro += " A look is held back when its z does so, but a doubt could explain that."
    return [Group("The looks", [Paragraph(intro), *blocks])]


def _looks_table(report: Report, arms: Sequence[str]) -> TableBlock:
    looks = report.decision.looks
    columns = {
        "Look": [Cell(numbers.day(look.at)) for look in looks],
        "Users judged": [Cell(numbers.count(look.users)) for look in looks],
    }
    if shares := [look.share for look in looks if look.share is not None]:
        columns["Share of the plan"] = [Cell(numbers.progress(share)) for share in shares]
    columns["Bound"] = [
        Cell("out of reach" if look.bound is None else f"±{numbers.number(look.bound)}")
        for look in looks
    ]
    titles, cells = list(columns), list(columns.values())
    for arm in arms:
        titles.append(f"z of {shorten(arm, 16)}")
        cells.append([Cell(numbers.number((look.z or {}).get(arm), signed=True)) for look in looks])
    numeric = range(1, len(titles))
    marks = [_mark(report, look) for look in looks]
    if any(mark.text for mark in marks):
        titles.append("")
        cells.append(marks)
    return TableBlock(titles, list(zip(*cells, strict=True)), numeric=numeric)


def _mark(report: Report, look: Look) -> Cell:
    """Why a look whose z passed the bound stands for no verdict."""
    if look.held_back:
        doubts = listed([check_title(name).lower() for name in look.held_back])
        return Cell("held back", doubts, "warn")
    if (withdrawn := report.decision.withdrawn) and look is report.decision.looks[-1]:
        return Cell("withdrawn", f"on {numbers.day(withdrawn)}", "bad")
    return Cell()


def _looks_figure(report: Report, arms: Sequence[str], scope: str) -> list[Block]:
    looks = report.decision.looks
    bounds = [(look.at.timestamp(), look.bound) for look in looks if look.bound is not None]
    series = [
        Series(arm, points, look=arm_look(report, arm))
        for arm in arms
        if (
            points := [
                (look.at.timestamp(), z)
                for look in looks
                if (z := (look.z or {}).get(arm)) is not None
            ]
        )
    ]
    if not series or not bounds:
        return []
    reach = max(1.8 * bounds[-1][1], *(abs(z) * 1.1 for one in series for _, z in one.points))
    series.append(Series("bound", bounds, reference=True))
    series.append(Series("", [(at, -bound) for at, bound in bounds], reference=True))
    x, y = _date_axis([look.at for look in looks]), Axis("Evidence (z)", limits=(-reach, reach))
    caption = f"Between the dashed bounds, the result could still be chance.{scope}"
    return [Figure(line_plot("The looks against their bounds", series, x, y), caption)]


def _against_expectation(report: Report) -> list[Block]:
    def blocks_of(arm: str) -> list[Block]:
        errors = report.uncertainty.get(arm)
        seen = limited_effect(report.metrics[report.primary], arm).lift
        if errors is None or errors.expected is None or seen is None:
            return []
        band = errors.expected
        low, high = band.central_95
        place = "below" if seen < low else "above" if seen > high else "within"
        said = Paragraph(
            f"The plan expected {units.lift(band.centre)}. If that is true, 19 in 20 experiments "
            f"of this size would show {numbers.interval(band.central_95, units.lift)}. The "
            f"observed {units.lift(seen)} is {place} that range."
        )
        spans = [
            IntervalBar("Expected, 19 times in 20", band.centre, band.central_95),
            IntervalBar("Expected, 2 times in 3", band.centre, band.central_68),
            IntervalBar("Observed", seen, None),
        ]
        axis = units.change_axis(report, report.metrics[report.primary], relative=True)
        return [said, Figure(interval_plot("Observed against expected", spans, axis), "")]

    arms = contenders(report)
    blocks = blocks_of(arms[0]) if len(arms) == 1 else per_arm(report, arms, blocks_of)
    return [Group("Against what the plan expected", blocks)] if blocks else []
