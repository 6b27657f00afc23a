"""The rows of a text file: by PyArrow while they are regular, else one by one.

DuckDB's `read_csv` cannot stand in for the two. When it pads short rows, a quote left open drops
the rest of the file without a word, and only its lax mode reads mixed line endings.
"""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from armwise.errors import InputError
from armwise.files.parallel import in_parallel
from armwise.files.tables.cells import has_line_break
from armwise.files.tables.column import Wanted
from armwise.files.tables.header import is_comment
from armwise.files.tables.layout import SPACES, Layout, split_lines
from armwise.files.tables.table import Positions, Table
from armwise.files.text import FilePath, open_bytes, open_text

_BLOCK_BYTES = 4 << 20
_PART_ROWS = 50_000


class _IrregularError(Exception):
    pass


def delimited_parts(
    path: FilePath, layout: Layout, wanted: Wanted, *, whole: bool
) -> Iterator[Table]:
    """The file in parts of bounded size or, if `whole`, in as few as is quickest."""
    names = wanted.among(layout.names)
    places = [place for place, name in enumerate(layout.names) if name in names]

    def part(
        columns: list[pa.ChunkedArray], lines: Positions, misfits: Sequence[str] = ()
    ) -> Table:
        return Table(
            name=str(path),
            arrow=pa.table(columns, names=list(names)),
            positions=lines,
            separator=layout.separator,
            has_header=layout.has_header,
            misfits=tuple(misfits),
        )

    done = layout.lines_before_data
    try:
        for arrow in _regular_parts(path, layout, places, whole):
            yield part(arrow.columns, range(done + 1, done + 1 + len(arrow)))
            done += len(arrow)
    except _IrregularError:
        for rows, lines, misfits in _careful_parts(path, layout, done):
            columns = [
                pa.chunked_array([[r[p] or None for r in rows]], pa.string()) for p in places
            ]
            yield part(columns, np.array(lines, np.int64), misfits)


def _regular_parts(
    path: FilePath, layout: Layout, places: list[int], whole: bool
) -> Iterator[pa.Table]:
    """Parts in which each line is one row, of the header's width."""
    if layout.plain_separator is None:
        raise _IrregularError
    names = [str(index) for index in range(len(layout.names))]
    wanted = [names[place] for place in places]

    def split(numbered: tuple[int, bytes]) -> pa.Table:
        number, block = numbered
        # A quote left open in any column spoils the others, so then all must be looked at.
        has_quotes = layout.quoted and b'"' in block
        arrow = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=0 if number else layout.lines_before_data,
                block_size=len(block) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.plain_separator,
                quote_char='"' if has_quotes else False,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=names if has_quotes else wanted,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        # A line break in a cell may be such a quote, which swallows the rows after it.
        if has_quotes and any(map(has_line_break, arrow.columns)):
            raise _IrregularError
        return arrow.select(wanted)

    try:
        with open_bytes(path) as stream:
            parts = in_parallel(split, enumerate(_blocks(stream)))
            yield from [pa.concat_tables(parts)] if whole else parts
    except (pa.ArrowException, OSError, UnicodeError):
        raise _IrregularError from None


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Whole lines. PyArrow's own stream would use one core, and read 32 blocks ahead."""
    while block := stream.read(_BLOCK_BYTES):
        rest = stream.readline(_BLOCK_BYTES)
        if len(rest) == _BLOCK_BYTES:
            raise _IrregularError
        yield block + rest


def _careful_parts(
    path: FilePath, layout: Layout, lines_done: int
) -> Iterator[tuple[list[list[str]], list[int], list[str]]]:
    """Rows of the header's width, their lines, and a message for each row that does not fit."""
    width = len(layout.names)
    numbered = _rows(path, layout, lines_done)
    while True:
        lines, rows, misfits = [], [], []
        for line, cells in islice(numbered, _PART_ROWS):
            if _fits(cells, layout):
                lines.append(line)
                rows.append(cells[:width] + [""] * (width - len(cells)))
            else:
                misfits.append(f"{path}, line {line}: {_misfit(len(cells), layout)}")
        yield rows, lines, misfits
        if len(rows) + len(misfits) < _PART_ROWS:
            return


def _rows(path: FilePath, layout: Layout, lines_done: int) -> Iterator[tuple[int, list[str]]]:
    line = lines_done + 1
    with open_text(path) as text:
        try:
            rest = islice(text, lines_done, None)
            for last_line, cells in split_lines(
                rest, layout.separator, quoted=layout.quoted, strict=True
            ):
                is_remark = is_comment(cells) and len(cells) != len(layout.names)
                if any(map(str.strip, cells)) and not is_remark:
                    yield line, cells
                line = lines_done + last_line + 1
        except csv.Error:
            # Text in another encoding can look like that, and reading on finds it out.
            deque(text, maxlen=0)
            raise InputError(
                f'{path}, line {line}: a quote (") is not closed where its cell ends: '
                "close it, and double any quote inside the cell"
            ) from None


def _fits(cells: list[str], layout: Layout) -> bool:
    width = len(layout.names)
    if len(cells) <= width:
        # Between spaces no cell can be empty, so a short row has lost one from anywhere.
        return len(cells) == width or layout.separator != SPACES
    if cells[width - 1] == layout.tag:
        return True
    return len(cells) <= layout.usual_width and not any(map(str.strip, cells[width:]))


def _misfit(count: int, layout: Layout) -> str:
    cause = f"{count} cells for {len(layout.names)} columns"
    if not layout.quoted:
        return f"{cause}: mend or remove this row"
    return f"{cause}: put a cell that holds {layout.separator!r} in quotes"
