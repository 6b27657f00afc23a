"""What each arm recommends: its top items, those that gained and lost, and the overlap."""

from collections.abc import Sequence

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline.blocks import Block, Cell, Group, Paragraph, Section, TableBlock, note
from armwise.render.outline.comparisons import FEW_ARMS
from armwise.render.text import shorten
from armwise.results.items import ArmItems, Recommended, ShownItem
from armwise.results.report import Report

ORDER = 250
_MOST_MOVERS = 5
_SHARES = (
    "A share is of all the items that an arm showed, in the same number of lists from each arm. "
    "These figures only describe: even arms that are alike have items that gained and lost."
)


def section(report: Report) -> Section:
    found = report.recommended or Recommended()
    blocks: list[Block] = [
        Group(arm, _of_arm(arm, items, report.control)) for arm, items in found.arms.items()
    ]
    if blocks:
        blocks.append(note(_SHARES))
    if found.measured_one_in > 1:
        text = (
            "Diversity, novelty, popularity and the long tail are measured on a fixed sample of "
            f"one user in {found.measured_one_in}. If one of them is judged, all users count."
        )
        blocks.append(note(text))
    # A terminal has room for one sentence on each of a few arms.
    brief = [_of_arm(arm, items, report.control)[0] for arm, items in found.arms.items()]
    few = len(brief) <= FEW_ARMS + 1
    return Section("items", "What each arm recommends", blocks, brief=brief if few else ())


def _of_arm(arm: str, items: ArmItems, control: str) -> list[Block]:
    text = f"{arm} showed {plural(items.distinct, 'different item')}."
    if items.overlap is not None:
        text += f" Its lists overlap those of {control} by {numbers.percent(items.overlap)}"
        if items.overlap_by_chance is not None:
            text += (
                "; two random halves of their users overlap by "
                f"{numbers.percent(items.overlap_by_chance)}"
            )
        text += "."
    names = [arm] if items.overlap is None else [arm, control]
    lists = {
        "Shown most": items.top,
        "Gained most": items.gained[:_MOST_MOVERS],
        "Lost most": items.lost[:_MOST_MOVERS],
    }
    return [Paragraph(text), *(_table(title, some, names) for title, some in lists.items() if some)]


def _table(title: str, items: Sequence[ShownItem], arms: Sequence[str]) -> TableBlock:
    rows = [
        [
            Cell(one.title, one.item) if one.title else Cell(one.item),
            *(Cell(numbers.percent(s)) for s in (one.share, one.control_share)[: len(arms)]),
        ]
        for one in items
    ]
    return TableBlock([title, *(shorten(arm, 16) for arm in arms)], rows, range(1, len(arms) + 1))
