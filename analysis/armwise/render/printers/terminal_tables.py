"""Tables fitted to a terminal's width. Words wrap and tables split, but a number stays whole."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from armwise.render.console import COLOURS, cell, new_table
from armwise.render.outline.blocks import Cell, TableBlock
from armwise.render.text import noted, plain

# A column of words is not wrapped to less than the first, and a word past the second may fold.
_NARROWEST, _LONGEST_WORD = 16, 24


@dataclass(frozen=True)
class _Column:
    title: str
    cells: list[Text]
    numeric: bool

    def widths(self) -> tuple[int, int, int]:
        """The least that it needs, then with each cell on one line, then with the title too."""
        whole = max([1, *(text.cell_len for text in self.cells)])
        texts = [self.title, *([] if self.numeric else (text.plain for text in self.cells))]
        word = max((cell_len(word) for text in texts for word in text.split()), default=1)
        least = max(whole if self.numeric else min(whole, _NARROWEST), min(word, _LONGEST_WORD))
        return least, max(least, whole), max(least, whole, cell_len(self.title))


def fitted_tables(block: TableBlock, width: int) -> Iterator[Table]:
    """The table, or as many parts of it as it takes, each led by its first column."""
    if not block.rows:
        return
    first, *others = _columns(block)
    part = [first]
    for column in others:
        if len(part) > 1 and sum(one.widths()[0] + 1 for one in [*part, column]) - 1 > width:
            yield _table(part, width)
            part = [first]
        part.append(column)
    yield _table(part, width)


def _columns(block: TableBlock) -> Iterator[_Column]:
    titles = block.brief_titles or block.titles or [""] * len(block.rows[0])
    for place in block.written:
        title, cells = plain(titles[place]), [row[place] for row in block.rows]
        numeric = place in block.numeric
        if numeric and any(one.note for one in cells):
            # "Change (95% interval)" becomes two columns.
            title, _, of_notes = title.partition(" (")
            yield _Column(title, [_text(one, one.text) for one in cells], True)
            yield _Column(of_notes.removesuffix(")"), [cell(one.note) for one in cells], True)
        else:
            shown = [_text(one, noted(one.text, one.note)) for one in cells]
            if not place or any(shown):
                yield _Column(title, shown, numeric)


def _text(one: Cell, in_full: str) -> Text:
    return cell(in_full if one.brief is None else one.brief, COLOURS.get(one.tone, ""))


def _table(columns: list[_Column], width: int) -> Table:
    least, *wishes = zip(*(column.widths() for column in columns), strict=True)
    gaps = len(columns) - 1
    gap = 2 if sum(least) + 2 * gaps <= width else 1
    widths = list(least)
    if not columns[0].numeric:  # with no room even for one number, the names give way
        widths[0] = max(1, min(widths[0], width - gap * gaps - sum(widths[1:])))
    for wished in wishes:
        # The most modest first, so that what they leave is shared among the others.
        order = sorted(range(len(columns)), key=lambda place: wished[place] - widths[place])
        for served, place in enumerate(order):
            share = max(0, width - gap * gaps - sum(widths)) // (len(order) - served)
            widths[place] = min(wished[place], widths[place] + share)
    table = new_table(*(column.title for column in columns))
    table.padding = (0, 0, 0, gap - 1)
    table.show_header = any(column.title for column in columns)
    for made, column, own in zip(table.columns, columns, widths, strict=True):
        made.width, made.justify = own, "right" if column.numeric else "left"
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    return table
