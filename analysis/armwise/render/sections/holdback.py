"""Each followed metric in each calendar period."""

from datetime import timedelta

from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import change_title
from armwise.render.outline.programme import side_by_side
from armwise.render.outline.readings import treatments
from armwise.render.text import shorten
from armwise.results.report import HoldbackPeriod, Report

ORDER = 15
_HOW_MEASURED = (
    "Extreme users are limited, and each change allows for what users did before they entered "
    "(CUPED), so it can differ a little from the two values beside it."
)


def section(report: Report) -> Section:
    blocks: list[Block] = []
    if (found := report.holdback) and found.total.metrics:
        blocks.append(
            Paragraph(
                "Each row has what everyone who had entered by then did in that time. Periods "
                "share their users, so their errors go together."
            )
        )
        spans = [("Since the start", found.total), *((_days(p), p) for p in found.periods)]
        [arm] = treatments(report)
        for name in found.total.metrics:
            rows = [
                [
                    Cell(label),
                    Cell(numbers.count(one.users)),
                    *side_by_side(report, name, one.metrics[name]),
                ]
                for label, one in spans
            ]
            sides = shorten(report.control, 16), shorten(arm, 16)
            titles = [shorten(name, 20), "Users", *sides, change_title(report)]
            blocks.append(TableBlock(titles, rows, numeric=(1, 2, 3, 4)))
        blocks.append(note(_HOW_MEASURED))
    return Section("holdback", "What the changes have been worth", blocks, folded=False)


def _days(period: HoldbackPeriod) -> str:
    first, last = numbers.day(period.start), numbers.day(period.end - timedelta.resolution)
    return first if first == last else f"{first.rsplit(' ', 1)[0]} to {last}"
