"""A holdback's metrics, since the start and in each calendar period."""

from datetime import timedelta

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Group, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import change_title, metric_cell
from armwise.render.outline.programme import side_by_side
from armwise.render.outline.readings import treatments
from armwise.render.text import shorten
from armwise.results.report import HoldbackPeriod, Report

ORDER = 15
_PERIODS = (
    "Each row has what everyone who had entered by then did in that time. Periods share their "
    "users, so their errors go together."
)
_HOW_MEASURED = (
    "Extreme users are limited, and each change allows for what users did before they entered "
    "(CUPED), so it can differ a little from the two values beside it."
)


def section(report: Report) -> Section:
    title, found = "The two sides compared", report.holdback
    if not found or not found.total.metrics:
        return Section("holdback", title)
    sides = [shorten(name, 16) for name in (report.control, *treatments(report))]
    titles = [*sides, change_title(report)]
    totals = [
        [metric_cell(name, report.metrics[name]), *side_by_side(report, name, compared)]
        for name, compared in found.total.metrics.items()
    ]
    by_period: list[Block] = [Paragraph(_PERIODS)]
    for name in found.total.metrics:
        rows = [
            [
                Cell(_days(period)),
                Cell(numbers.count(period.users)),
                *side_by_side(report, name, period.metrics[name]),
            ]
            for period in found.periods
        ]
        by_period.append(TableBlock([shorten(name, 20), "Users", *titles], rows, (1, 2, 3, 4)))
    blocks: list[Block] = [TableBlock(["Metric", *titles], totals, (1, 2, 3)), note(_HOW_MEASURED)]
    if found.periods:
        blocks.append(Group("Period by period", by_period, folded=True))
    gist = f"since the start, on {plural(found.total.users, 'user')}"
    return Section("holdback", title, blocks, folded=False, gist=gist)


def _days(period: HoldbackPeriod) -> str:
    first, last = numbers.day(period.start), numbers.day(period.end - timedelta.resolution)
    return first if first == last else f"{first.rsplit(' ', 1)[0]} to {last}"
