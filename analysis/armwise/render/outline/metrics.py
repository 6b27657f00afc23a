"""The metrics that do not decide: retention, the other online ones, and the offline ones."""

from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Figure, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import (
    ComparedArm,
    by_arm,
    comparison_table,
    introduced,
    per_arm,
    pooled,
    reasons,
)
from armwise.render.outline.primary import all_users_caveat
from armwise.render.outline.readings import (
    Reading,
    arm_look,
    contenders,
    direction,
    effect_of,
    judged_direction,
    limited_effect,
    plotted,
    treatments,
)
from armwise.render.plots import Axis, Series, line_plot
from armwise.render.plots.axes import spread
from armwise.render.text import listed
from armwise.results.report import Report

_HOW_TO_READ = (
    "The dot is the best estimate of the change, the bar its interval, and the upright line no "
    "change. A reading allows for the number of comparisons, so a bar can just miss the line and "
    "still be no clear change."
)


def retention_section(report: Report) -> Section:
    """Who comes back."""
    names = by_arm(report, family="retention")
    tables = per_arm(report, treatments(report), lambda arm: comparison_table(report, arm, names))
    intro = "Do users come back? Each period counts only those who entered long enough ago."
    return Section("retention", "Retention", introduced(intro, [*_curves(report), *tables]))


def online_section(report: Report) -> Section:
    """What else users did, and how the recommenders ran."""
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


def offline_section(report: Report) -> Section:
    """Ranking scores from the same logs, beside what users did."""
    offline = by_arm(report, family="offline")
    live = [name for name in by_arm(report) if name == report.primary]

    def blocks_of(arm: str) -> list[Block]:
        def read(row: ComparedArm) -> Reading:
            return row.reading if row.name in live else _agreement(report, row.name, arm)

        table = comparison_table(report, arm, live + offline, read)
        said = disagreement(report, arm)
        return [said, *table] if said else table

    intro = (
        "Offline metrics score the lists that were shown against what each user went on to click, "
        "buy or like. They are cheap to compute, so it is worth knowing if they point the same way "
        f"as {report.primary}."
    )
    blocks = per_arm(report, contenders(report), blocks_of) if offline else []
    return Section("offline", "Online beside offline metrics", introduced(intro, blocks))


def disagreement(report: Report, arm: str) -> Paragraph | None:
    """Where the offline metrics and the primary one part ways. None if they cannot be compared."""
    found: dict[Reading, list[str]] = {}
    for name in by_arm(report, family="offline"):
        found.setdefault(_agreement(report, name, arm), []).append(name)
    so_far = "" if judged_direction(report, arm) else " so far"
    side = "better" if (_live_direction(report, arm) or 0) > 0 else "worse"
    live = f"{arm} {'leans' if so_far else 'is'} {side}"
    said = []
    if names := found.get(_DISAGREES):
        said.append(
            f"They disagree: {live} on {report.primary}, and the opposite on {listed(names)}. "
            f"The verdict goes by {report.primary}."
        )
    if names := found.get(_MISSES):
        said.append(f"The change in {report.primary}{so_far} does not show in {listed(names)}.")
    if names := found.get(_UNCONFIRMED):
        said.append(f"The change in {listed(names)} has not shown in {report.primary}.")
    if said:
        return Paragraph(" ".join(said), "warn" if _DISAGREES in found else None)
    if _AGREES in found:
        return Paragraph(f"They agree: {live} on both.")
    return Paragraph("Neither shows a clear change.") if _NEITHER in found else None


_AGREES = Reading("agrees")
_DISAGREES = Reading("disagrees", tone="warn")
_MISSES = Reading("misses it")
_UNCONFIRMED = Reading("offline only")
_NEITHER = Reading("no clear change")


def _live_direction(report: Report, arm: str) -> int | None:
    primary = report.metrics.get(report.primary)
    if primary is None or report.decision.verdict == "invalid":
        return None
    return judged_direction(report, arm) or direction(report, primary, limited_effect(primary, arm))


def _agreement(report: Report, name: str, arm: str) -> Reading:
    metric = report.metrics[name]
    offline, live = direction(report, metric, effect_of(metric, arm)), _live_direction(report, arm)
    if offline is None or live is None:
        return Reading("not compared")
    if offline and live:
        return _AGREES if offline == live else _DISAGREES
    return _UNCONFIRMED if offline else _MISSES if live else _NEITHER


def _curves(report: Report) -> list[Block]:
    if report.blind:
        return []
    arms, scope = plotted(report, treatments(report))
    curve = report.retention_curve
    series = []
    for arm in [report.control, *arms]:
        values = [(place, point.arms.get(arm)) for place, point in enumerate(curve)]
        points = [(place, v.mean) for place, v in values if v and v.mean is not None]
        if len(points) > 2:
            # A day holds fewer visits than a week, so a line between them would show a false rise.
            days = [p for p in points if curve[p[0]].end_day - curve[p[0]].first_day == 1]
            look = arm_look(report, arm)
            series.append(Series(arm, [p for p in points if p not in days], look=look))
            series.append(Series("", days, look=look))
    if not series:
        return []

    def period(place: float) -> str:
        first, last = curve[int(place)].first_day, curve[int(place)].end_day - 1
        return f"day {first}" if first == last else f"{first}–{last}"

    x = Axis("Days after entering", period, ticks=spread(range(len(curve)), 6))
    top = max(value for one in series for _, value in one.points)
    y = Axis("Users who were active", numbers.exact_percent, limits=(0, min(1, top * 1.15) or 1))
    return [Figure(line_plot("Retention by arm", series, x, y), scope.strip())]
