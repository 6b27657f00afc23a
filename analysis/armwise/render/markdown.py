"""The report as Markdown, for a wiki or a ticket: the page without its plots."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from armwise.render.outline.blocks import Block, Cell, Facts, Figure, Group, Paragraph, TableBlock
from armwise.render.outline.summary import summarise
from armwise.render.sections import sections
from armwise.render.text import plain, with_code
from armwise.results.report import Report

_MARKUP = re.compile(
    r"""[\\`*\[\]|~$#]
    | <(?!\ ) | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])       # inside a word an underscore is only itself
    | :(?=//) | (?<=www)\. | (?<=\w)@(?=[\w-]+\.)  # some renderers make links of these
    """,
    re.VERBOSE,
)
_OPENS_A_BLOCK = re.compile(r"^(\d*)([-+>=.)])")


def report_markdown(report: Report) -> str:
    """CommonMark with GitHub's tables."""
    summary = summarise(report)
    parts = [f"# {_escape(report.experiment)}", _line(summary.context)]
    if report.hypothesis:
        parts.append(_line(f"Hypothesis: {report.hypothesis}"))
    top: list[Block] = [Paragraph(summary.why, coded=True), *summary.remarks]
    top += [Facts(summary.facts), *summary.notes]
    parts += [f"## {_escape(summary.headline)}", *_blocks(top)]
    for section in sections(report):
        if written := list(_blocks(section.blocks)):
            parts += [f"## {_escape(section.title)}", *written]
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
            case TableBlock():
                yield _table(block)
            case Facts():
                yield _list([f"{f.label}: {_noted(f.value, f.note)}" for f in block.facts])
            case Figure() if block.instead:
                yield _list(block.instead)
            case Group() if written := list(_blocks(block.blocks, depth + 1)):
                yield f"{'#' * depth} {_escape(block.title)}"
                yield from written


def _list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_line(line)}" for line in lines)


def _noted(text: str, note: str) -> str:
    return f"{text} ({note})" if note else text


def _table(table: TableBlock) -> str:
    if not table.titles:
        return _list([": ".join(cell.text for cell in row) for row in table.rows])
    kept = [
        place
        for place in range(len(table.titles))
        if all(row[place].plot is None for row in table.rows)
    ]

    def line(cells: Sequence[Cell]) -> str:
        shown = (cells[place] for place in kept)
        return f"| {' | '.join(_escape(_noted(c.text, c.note), c.coded) for c in shown)} |"

    rule = f"| {' | '.join('---:' if place in table.numeric else '---' for place in kept)} |"
    return "\n".join([line([Cell(title) for title in table.titles]), rule, *map(line, table.rows)])
