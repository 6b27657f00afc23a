"""How a text file is laid out: its separator, and where its header and data are."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from armwise.files.problems import EmptyFileError
from armwise.files.tables.column import Column
from armwise.files.tables.header import HEAD_ROWS, Fit, best_header, is_comment
from armwise.files.text import FilePath, open_text

Headerless = Mapping[int, Sequence[str]]

SPACES = " "
_SEPARATORS = (",", "\t", ";", "|")
# These split a line wherever they stand: such files have no quoting.
_UNQUOTED = ("::", SPACES)
_DECLARED = re.compile(r'(?i)"?sep=(.)"?[,;\t]*\r?\n?')

# Python's default of 128 KB is less than a slate of 500 long ids.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 22))


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What the first lines of a file show."""

    separator: str
    names: Sequence[str]
    has_header: bool
    lines_before_data: int
    # Cells in most rows: more than the names where only the data has a trailing separator.
    usual_width: int
    # The one character at which PyArrow can split these lines, if there is one.
    plain_separator: str | None
    # Whether a cell may stand in quotes.
    quoted: bool
    # The word that ends the rows of a TREC run. Whatever follows it is a remark.
    tag: str | None = None


def split_lines(
    lines: Iterable[str], separator: str, *, quoted: bool, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its last line."""
    if not quoted:
        at = None if separator == SPACES else separator
        return enumerate((line.rstrip("\r\n").split(at) for line in lines), 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, cells) for cells in reader)


def find_layout(path: FilePath, needs: Sequence[Column], headerless: Headerless) -> Layout:
    """The layout under which the needed columns appear."""
    with open_text(path) as text:
        head = list(islice(text, HEAD_ROWS))
    separators: Sequence[str] = _SEPARATORS
    if head and (declared := _DECLARED.fullmatch(head[0])):
        separators, head[0] = [declared[1]], "\n"
    usual = _with_header(head, separators, needs)
    if usual is None:
        raise EmptyFileError(f"{path} is empty")
    for found in (usual, _with_header(head, _UNQUOTED, needs)):
        if found and found[0].needed_columns == len(needs):
            return found[1]
    fit, layout = usual
    # A header that names only some of the columns is still one, and the others are to be named.
    if fit.needed_columns and not any(name.strip().isdigit() for name in layout.names):
        return layout
    return _without_header(head, headerless) or layout


def _with_header(
    head: list[str], separators: Sequence[str], needs: Sequence[Column]
) -> tuple[Fit, Layout] | None:
    found = []
    for separator in separators:
        rows = _split(head, separator, quoted=separator not in _UNQUOTED)
        if fit := best_header([cells for _, cells in rows], needs):
            line, names = rows[fit.row]
            widths = [len(cells) for _, cells in rows[fit.row + 1 :] if any(cells)]
            layout = Layout(
                separator=separator,
                names=names,
                has_header=True,
                lines_before_data=line,
                usual_width=mode(widths or [len(names)]),
                plain_separator=_plain_separator(head[line:], separator),
                quoted=separator not in _UNQUOTED,
            )
            found.append((fit, layout))
    return max(found, key=lambda pair: pair[0], default=None)


def _without_header(head: list[str], headerless: Headerless) -> Layout | None:
    # A TREC file may mix tabs and spaces. Where only the tabs are regular, a space is in a cell.
    lines = [line for line in head if line.strip() and not line.startswith("#")]
    is_tabbed = len({n.count("\t") for n in lines}) == 1 < len({len(n.split()) for n in lines})
    for separator in ("::", *(["\t"] * is_tabbed), SPACES, "\t", ";", ",", "|"):
        # Programs write such files, and between tabs most leave a quote as it is.
        quoted = separator in ";,|" or (separator == "\t" and '"\t"' in "".join(head))
        data = [
            row for row in _split(head, separator, quoted) if any(row[1]) and not is_comment(row[1])
        ]
        fitting = [cells for _, cells in data if len(cells) in headerless]
        # A space inside a time or after a comma is no separator, and words alone are a header.
        if not fitting or (quoted and not re.search(r"\d", "".join(fitting[0]))):
            continue
        if separator == SPACES and all(re.search(r'[,;|"]|\d:\d\d', "".join(c)) for c in fitting):
            continue
        width, before = mode(map(len, fitting)), data[0][0] - 1
        last = mode(cells[-1] for cells in fitting if len(cells) == width)
        return Layout(
            separator=separator,
            names=headerless[width],
            has_header=False,
            lines_before_data=before,
            usual_width=width,
            plain_separator=_plain_separator(head[before:], separator),
            quoted=quoted,
            tag=last if separator == SPACES and any(map(str.isalpha, last)) else None,
        )
    return None


def _split(head: list[str], separator: str, quoted: bool) -> list[tuple[int, list[str]]]:
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):
        rows.extend(split_lines(head, separator, quoted=quoted))
    return rows


def _plain_separator(lines: list[str], separator: str) -> str | None:
    text = "".join(lines)
    if separator == SPACES:
        return "\t" if "\t" in text else " "
    # PyArrow would keep the quotes of `a, "b"` as part of the cell.
    return None if len(separator) > 1 or f'{separator} "' in text else separator
