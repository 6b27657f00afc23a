"""Paragraphs and tables in a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console

from armwise.render.console import cell, new_table
from armwise.render.outline.blocks import Block, Group, Paragraph, TableBlock
from armwise.render.text import plain

_COLOURS = {"good": "green", "bad": "red"}
_GAP = 2


def print_blocks(out: Console, blocks: Sequence[Block]) -> None:
    """Print all but the plots."""
    for place, block in enumerate(blocks):
        if isinstance(block, Paragraph):
            out.print(cell(block.text, "dim"))
        elif isinstance(block, TableBlock):
            _print_table(out, block)
        elif isinstance(block, Group):
            if place:
                out.print()
            out.print(cell(block.title, "bold"))
            print_blocks(out, block.blocks)


def _print_table(out: Console, block: TableBlock) -> None:
    widths = _widths(block, [[title] for title in block.titles])
    if sum(widths) + _GAP * (len(widths) - 1) > out.width:
        halves = [
            textwrap.wrap(title, len(title) // 2 + 3, break_long_words=False)
            for title in block.titles
        ]
        widths = [min(width, out.width // 2 - _GAP) for width in _widths(block, halves)]
    for part, places in enumerate(_fitting_columns(widths, out.width)):
        table = new_table(*(block.titles[place] for place in places))
        for row in block.rows:
            table.add_row(*(cell(row[i].text, _COLOURS.get(row[i].tone or "", "")) for i in places))
        for column, place in zip(table.columns, places, strict=True):
            column.width = widths[place]
        if part:
            out.print()
        out.print(table, crop=False)


def _widths(block: TableBlock, titles: list[list[str]]) -> list[int]:
    return [
        max(cell_len(plain(text)) for text in [" ", *lines, *(r[place].text for r in block.rows)])
        for place, lines in enumerate(titles)
    ]


def _fitting_columns(widths: list[int], available: int) -> Iterator[list[int]]:
    """The columns in sets that fit, each led by the first, so that no number has to fold."""
    places = [0]
    for place in range(1, len(widths)):
        if len(places) > 1 and sum(widths[i] + _GAP for i in places) + widths[place] > available:
            yield places
            places = [0]
        places.append(place)
    yield places
