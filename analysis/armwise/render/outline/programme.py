"""A holdback's worth by period, and the arms that were dropped."""

from datetime import timedelta

from armwise.files.names import plural
from armwise.model.experiment import DropCause
from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import Block, Cell, Fact, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import change_title
from armwise.render.outline.readings import treatments
from armwise.render.text import shorten
from armwise.results.report import HoldbackPeriod, Report, SideBySide

DROP_CAUSES: dict[DropCause, str] = {
    "request": "on request",
    "harm": "on a harm alert",
    "loser": "as it trailed at a look",
}


def holdback_section(report: Report) -> Section:
    """Each followed metric in each calendar period."""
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
                    *_cells(report, name, one.metrics[name]),
                ]
                for label, one in spans
            ]
            sides = shorten(report.control, 16), shorten(arm, 16)
            titles = [shorten(name, 20), "Users", *sides, change_title(report)]
            blocks.append(TableBlock(titles, rows, numeric=(1, 2, 3, 4)))
        blocks.append(note(_HOW_MEASURED))
    return Section("worth", "What the changes have been worth", blocks)


def holdback_facts(report: Report) -> list[Fact]:
    """The revenue that the later tests and ships have brought in."""
    total = report.holdback and report.holdback.total
    if not total or total.revenue_gained is None or report.decision.verdict == "invalid":
        return []

    def money(amount: float) -> str:
        return units.difference(report, report.metrics["revenue"], amount)

    ends = numbers.interval(total.revenue_gained_ci, money)
    return [Fact("Revenue gained so far", money(total.revenue_gained), f"plausibly {ends}")]


def dropped_section(report: Report) -> Section:
    """When and why each arm was dropped, and how it stood then."""
    blocks: list[Block] = [
        Paragraph(
            f"{arm} was dropped on {numbers.day(drop.at)}, {DROP_CAUSES[drop.cause]}, with "
            f"{plural(report.arms[arm].users, 'user')}."
        )
        for arm, drop in report.dropped.items()
    ]
    rows = [
        [Cell(arm), Cell(name), *_cells(report, name, compared)]
        for arm, drop in report.dropped.items()
        for name, compared in drop.metrics.items()
    ]
    if rows:
        titles = ["Arm", "Metric", shorten(report.control, 16), "This arm", change_title(report)]
        blocks += [TableBlock(titles, rows, numeric=(2, 3, 4)), note(_UP_TO_THE_DROP)]
    return Section("dropped", "Dropped arms", blocks)


_HOW_MEASURED = (
    "Extreme users are limited, and each change allows for what users did before they entered "
    "(CUPED), so it can differ a little from the two values beside it."
)
_UP_TO_THE_DROP = (
    "Both values are of the users and events up to the drop. An arm that was dropped for its "
    "figures was partly unlucky, and is likely a little better than it looks."
)


def _days(period: HoldbackPeriod) -> str:
    first, last = numbers.day(period.start), numbers.day(period.end - timedelta.resolution)
    return first if first == last else f"{first.rsplit(' ', 1)[0]} to {last}"


def _cells(report: Report, name: str, compared: SideBySide) -> list[Cell]:
    metric = report.metrics[name]
    change, ends = units.change(report, metric, compared.effect)
    values = (units.amount(report, metric, one.mean) for one in (compared.control, compared.arm))
    return [*map(Cell, values), Cell(change, ends if compared.effect.diff_ci else "")]
