"""Who comes back."""

from armwise.render import numbers
from armwise.render.outline.blocks import Block, Figure, Section
from armwise.render.outline.comparisons import (
    introduced,
)
from armwise.render.outline.readings import (
    arm_look,
    plotted,
    treatments,
)
from armwise.render.plots import Axis, Series, line_plot
from armwise.render.plots.axes import spread
from armwise.results.report import Report

ORDER = 150


def section(report: Report) -> Section:
    intro = "Do users come back? Each period counts only those who entered long enough ago."
    return Section("retention", "Retention", introduced(intro, _curves(report)), brief=())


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
