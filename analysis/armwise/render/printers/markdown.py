"""A document as Markdown, for a wiki or a ticket: the page without its plots."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from armwise.render.document import Document
from armwise.render.outline.blocks import (
    Block,
    Cell,
    Columns,
    Facts,
    Figure,
    Group,
    Paragraph,
    TableBlock,
)
from armwise.render.text import noted, plain, with_code

_MARKUP = re.compile(
    r"""[\\`*\[\]|~$#]
    | <(?!\ ) | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])       # inside a word an underscore is only itself
    | :(?=//) | (?<=www)\. | (?<=\w)@(?=[\w-]+\.)  # some renderers make links of these
    """,
    re.VERBOSE,
)
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+>=.)])")


def markdown_text(document: Document) -> str:
    """CommonMark with GitHub's tables."""
    parts = [f"# {_escape(document.title)}", *_blocks(document.about)]
    if lead := document.lead:
        parts += [f"## {_escape(lead.headline)}", *_blocks(lead.blocks)]
    for section in document.sections:
        if written := list(_blocks(section.blocks)):
            parts += [f"## {_escape(noted(section.title, section.gist))}", *written]
    return "\n\n".join(parts) + "\n"


def _escape(text: str, coded: bool = False) -> str:
    prose = partial(_MARKUP.sub, r"\\\g<0>")
    return (with_code(text, prose, "`{}`".format) if coded else prose(plain(text))).strip()


def _line(text: str, coded: bool = False) -> str:
    return _OPENS_A_BLOCK.sub(r"\1\\\2", _escape(text, coded))


def _blocks(blocks: Sequence[Block], depth: int = 3) -> Iterator[str]:
    for block in blocks:
        match block:
            case Paragraph(legend=False):
                yield ("> " if block.tone else "") + _line(block.text, block.coded)
            case TableBlock() if block.rows:
                yield _table(block)
            case Facts():
                yield _list([f"{f.label}: {noted(f.value, f.note)}" for f in block.facts])
            case Figure() if block.instead:
                yield _list(block.instead)
            case Group() if written := list(_blocks(block.blocks, depth + 1)):
                yield f"{'#' * depth} {_escape(block.title)}"
                yield from written
            case Columns():
                yield from _blocks(block.blocks, depth)


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_line(line)}" for line in lines)


def _table(table: TableBlock) -> str:
    if not table.titles:
        return _list([": ".join(noted(c.text, c.note) for c in row) for row in table.rows])
    kept = table.written

    def line(cells: Sequence[Cell]) -> str:
        shown = (cells[place] for place in kept)
        return f"| {' | '.join(_escape(noted(c.text, c.note), c.coded) for c in shown)} |"

    rule = f"| {' | '.join('---:' if place in table.numeric else '---' for place in kept)} |"
    return "\n".join([line([Cell(title) for title in table.titles]), rule, *map(line, table.rows)])
