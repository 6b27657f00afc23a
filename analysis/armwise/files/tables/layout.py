"""How a table is laid out: its separator, and where its header and data are."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from statistics import mode
from typing import NamedTuple

from armwise.files.problems import EmptyFileError
from armwise.files.tables.column import Column
from armwise.files.text import FilePath, open_text

# The names of the columns of a file that has no header, by their number.
Headerless = Mapping[int, Sequence[str]]

HEAD_ROWS = 60
SPACES = " "
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*\r?\n?')

# Python's default of 128 KB is less than a slate of 500 long ids.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 22))


class Fit(NamedTuple):
    """How much a row looks like the header. The greatest wins."""

    needed_columns: int
    rows_as_wide: int
    mostly_filled: bool
    minus_row: int


class Layout(NamedTuple):
    """What the first lines of a file show."""

    separator: str
    # Whether a cell may stand in quotes.
    quoted: bool
    names: Sequence[str] = ()
    has_header: bool = False
    lines_before_data: int = 0
    # Cells in most rows: more than the names where only the data has a trailing separator.
    usual_width: int = 0
    # The word that ends the rows of a TREC run. Whatever follows it is a remark.
    tag: str | None = None

    def split(
        self, lines: Iterable[str], *, strict: bool = False
    ) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of its last line."""
        if not self.quoted:
            at = None if self.separator == SPACES else self.separator
            return enumerate((line.rstrip("\r\n").split(at) for line in lines), 1)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        return ((reader.line_num, cells) for cells in reader)


def best_header(rows: Sequence[Sequence[str]], needs: Sequence[Column]) -> Fit | None:
    """The row that names the most needed columns, else the first that is as wide as the data."""
    widths, fits = Counter(len(row) for row in rows if len(row) > 1), []
    for index, row in enumerate(rows):
        filled, named = (
            sum(map(bool, map(str.strip, row))),
            sum(bool(c.matches(row)) for c in needs),
        )
        if filled and not (is_comment(row) and (widths[len(row)] < 2 or named < len(needs))):
            fits.append(Fit(named, widths[len(row)], 2 * filled > len(row), -index))
    return max(fits, default=None)


def is_comment(row: Sequence[str]) -> bool:
    """Whether a row starts with #, and not as an order's number does."""
    return bool(row) and re.match(r"#+( |$)|##|#\D*$", row[0]) is not None


def find_layout(path: FilePath, needs: Sequence[Column], headerless: Headerless) -> Layout:
    """The layout under which the needed columns appear."""
    with open_text(path) as text:
        head = list(islice(text, HEAD_ROWS))
    separators = ",\t;|"
    if head and (declared := _DECLARED.fullmatch(head[0])):
        separators, head[0] = declared[1], "\n"
    usual = _with_header(head, [Layout(mark, quoted=True) for mark in separators], needs)
    if usual is None:
        raise EmptyFileError(f"{path} is empty")
    for found in (usual, _with_header(head, [Layout("::", False), Layout(SPACES, False)], needs)):
        if found and found[0].needed_columns == len(needs):
            return found[1]
    fit, layout = usual
    # A header that names only some of the columns is still one, and the others are to be named.
    if fit.needed_columns and not any(name.strip().isdigit() for name in layout.names):
        return layout
    return _without_header(head, headerless) or layout


def _with_header(
    head: list[str], tried: list[Layout], needs: Sequence[Column]
) -> tuple[Fit, Layout] | None:
    found = []
    for layout in tried:
        rows = _split(head, layout)
        if fit := best_header([cells for _, cells in rows], needs):
            (line, names), *below = rows[-fit.minus_row :]
            width = mode([len(cells) for _, cells in below if any(cells)] or [len(names)])
            found.append((fit, Layout(layout.separator, layout.quoted, names, True, line, width)))
    return max(found, key=lambda pair: pair[0], default=None)


def _without_header(head: list[str], headerless: Headerless) -> Layout | None:
    # A TREC file may mix tabs and spaces. Where only the tabs are regular, a space is in a cell.
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    is_tabbed = len({n.count("\t") for n in lines}) == 1 < len({len(n.split()) for n in lines})
    for mark in ("::", *(["\t"] * is_tabbed), SPACES, *"\t;,|"):
        # Programs write such files, and between tabs most leave a quote as it is.
        quoted = mark in ";,|" or (mark == "\t" and '"\t"' in "".join(head))
        data = [
            (n, c) for n, c in _split(head, Layout(mark, quoted)) if any(c) and not is_comment(c)
        ]
        fitting = [cells for _, cells in data if len(cells) in headerless]
        # A space inside a time or after a comma is no separator, and words alone are a header.
        if not fitting or (quoted and not re.search(r"\d", "".join(fitting[0]))):
            continue
        if mark == SPACES and all(re.search(r'[,;|"]|\d:\d\d', "".join(c)) for c in fitting):
            continue
        width = mode(map(len, fitting))
        last = mode(cells[-1] for cells in fitting if len(cells) == width)
        tag = last if mark == SPACES and any(map(str.isalpha, last)) else None
        return Layout(mark, quoted, headerless[width], False, data[0][0] - 1, width, tag)
    return None


def _split(head: list[str], layout: Layout) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):
        rows.extend(layout.split(head))
    return rows
