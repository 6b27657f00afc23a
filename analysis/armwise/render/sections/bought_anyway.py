"""How much of the revenue that follows a click was no gain."""

from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import (
    Block,
    Cell,
    Section,
    TableBlock,
    note,
)
from armwise.render.outline.comparisons import introduced, reasons
from armwise.results.report import Report

ORDER = 310


def section(report: Report) -> Section:
    found = {} if report.blind else report.bought_anyway
    rows = [
        [
            Cell(arm),
            Cell(numbers.percent(result.share)),
            Cell(numbers.interval(result.interval, numbers.percent)),
        ]
        for arm, result in found.items()
    ]
    titles = ["Arm", "Bought anyway", f"{units.level(report)} interval"]
    blocks: list[Block] = [TableBlock(titles, rows, numeric=(1, 2))] if rows else []
    blocks += map(note, reasons((arm, result.reason) for arm, result in found.items()))
    ends = [end for result in found.values() for end in result.interval or ()]
    if any(not 0 <= end <= 1 for end in ends):
        blocks.append(
            note(
                "Above 100%, the arm earned less than showing nothing. Below 0%, it gained more "
                "than its clicks are credited with."
            )
        )
    intro = (
        "Revenue that follows a click on a recommendation is not all gain. Users who were shown "
        "nothing reveal what share of it would have been spent regardless."
    )
    return Section(
        "bought-anyway", "Would have been bought anyway", introduced(intro, blocks), brief=blocks
    )
