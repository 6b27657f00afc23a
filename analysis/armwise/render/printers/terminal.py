"""A document in a terminal. It needs no colour, and leaves out the plots."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from armwise.render.console import COLOURS, cell, make_console
from armwise.render.document import Document
from armwise.render.outline.blocks import (
    Block,
    Columns,
    Facts,
    Figure,
    Group,
    Paragraph,
    TableBlock,
)
from armwise.render.printers.terminal_tables import fitted_tables
from armwise.render.text import noted

# None asks for an empty line.
_Piece = Text | Table | None


def print_document(document: Document, console: Console | None = None) -> None:
    """Print the lead, and each section in its brief form if it has one."""
    out = console or make_console()
    spaced = True
    for piece in _document(document, out.width):
        if isinstance(piece, Text):
            for line in piece.wrap(out, out.width, overflow="fold"):
                line.rstrip()
                out.print(line)
        elif piece is not None:
            out.print(piece, crop=False)
        elif not spaced:
            out.print()
        spaced = piece is None


def _document(document: Document, width: int) -> Iterator[_Piece]:
    lead = document.lead
    yield cell(document.first_line, f"bold {COLOURS.get(lead.tone, '') if lead else ''}")
    yield from _blocks(document.about, width)
    if lead:
        yield from [None] if document.about else []
        yield from _blocks(lead.blocks, width)
    for section in document.sections:
        pieces = list(_blocks(section.blocks if section.brief is None else section.brief, width))
        if section.blocks and (pieces or section.gist):
            title = f"{section.title}: {section.gist}" if section.gist else section.title
            yield from (None, cell(title, "bold underline"), *pieces)


def _blocks(blocks: Sequence[Block], width: int) -> list[_Piece]:
    """An empty line sets off all but running text, and a note stays with what it is about."""
    pieces: list[_Piece] = []
    after_text = True
    for block in blocks:
        if own := _block(block, width):
            text = isinstance(block, Paragraph)
            joins = isinstance(block, Paragraph) and (after_text or block.note)
            pieces += own if joins or not pieces else [None, *own]
            after_text = text
    return pieces


def _block(block: Block, width: int) -> Sequence[_Piece]:
    match block:
        case Paragraph(legend=False):
            return [cell(block.text, "dim" if block.note else COLOURS.get(block.tone, ""))]
        case TableBlock():
            return [piece for table in fitted_tables(block, width) for piece in (None, table)][1:]
        case Facts():
            return [cell(f"{fact.label}: {noted(fact.value, fact.note)}") for fact in block.facts]
        case Figure():
            return [cell(line) for line in block.instead]
        case Group() if inner := _blocks(block.blocks, width):
            return [cell(block.title, "bold"), *inner]
        case Columns():
            return _blocks(block.blocks, width)
    return []
