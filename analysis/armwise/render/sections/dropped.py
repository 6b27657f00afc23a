"""When and why each arm was dropped, and how it stood then."""

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import change_title
from armwise.render.outline.programme import DROP_CAUSES, side_by_side
from armwise.render.text import shorten
from armwise.results.report import Report

ORDER = 120
_UP_TO_THE_DROP = (
    "Both values are of the users and events up to the drop. An arm that was dropped for its "
    "figures was partly unlucky, and is likely a little better than it looks."
)


def section(report: Report) -> Section:
    blocks: list[Block] = [
        Paragraph(
            f"{arm} was dropped on {numbers.day(drop.at)}, {DROP_CAUSES[drop.cause]}, with "
            f"{plural(report.arms[arm].users, 'user')}."
        )
        for arm, drop in report.dropped.items()
    ]
    rows = [
        [Cell(arm), Cell(name), *side_by_side(report, name, compared)]
        for arm, drop in report.dropped.items()
        for name, compared in drop.metrics.items()
    ]
    if rows:
        titles = ["Arm", "Metric", shorten(report.control, 16), "This arm", change_title(report)]
        blocks += [TableBlock(titles, rows, numeric=(2, 3, 4)), note(_UP_TO_THE_DROP)]
    return Section("dropped", "Dropped arms", blocks)
