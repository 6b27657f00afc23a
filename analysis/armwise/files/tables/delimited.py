"""The rows of a text file: by PyArrow while they are regular, else one by one.

DuckDB's `read_csv` cannot stand in for the two. When it pads short rows, a quote left open drops
the rest of the file without a word, and only its lax mode reads mixed line endings.
"""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from armwise.errors import InputError
from armwise.files.parallel import in_parallel
from armwise.files.tables.layout import SPACES, Layout, is_comment
from armwise.files.tables.table import Table
from armwise.files.text import FilePath, line_blocks, open_text

_BLOCK_BYTES = 4 << 20
_PART_ROWS = 50_000


def delimited_parts(path: FilePath, layout: Layout, names: Sequence[str]) -> Iterator[Table]:
    """These columns of the file, in parts of bounded size."""
    places = [place for place, name in enumerate(layout.names) if name in names]
    part = partial(Table, name=str(path), separator=layout.separator, has_header=layout.has_header)
    done, blocks = layout.lines_before_data, enumerate(line_blocks(path, _BLOCK_BYTES))
    for rows in in_parallel(lambda block: _regular(layout, places, block[0], *block[1]), blocks):
        if rows is None:
            break
        yield part(
            arrow=rows.rename_columns(names), positions=range(done + 1, done + 1 + len(rows))
        )
        done += len(rows)
    else:
        return
    numbered = _rows(path, layout, done)
    while True:
        some = list(islice(numbered, _PART_ROWS))
        kept = [(line, cells) for line, cells in some if isinstance(cells, list)]
        columns = [pa.array([cells[p] or None for _, cells in kept], pa.string()) for p in places]
        yield part(
            arrow=pa.table(columns, names=names),
            positions=np.array([line for line, _ in kept], np.int64),
            misfits=tuple(f"{path}, line {n}: {why}" for n, why in some if isinstance(why, str)),
        )
        if len(some) < _PART_ROWS:
            return


def _regular(
    layout: Layout, places: list[int], nth: int, block: bytes, ending: bytes
) -> pa.Table | None:
    """A block's rows, if each of its lines is one row of the header's width."""
    separator = "\t" if layout.separator == SPACES and b"\t" in block else layout.separator
    quote, size = layout.quoted and b'"' in block and '"', len(block) + 1
    # PyArrow would keep the quotes of `a, "b"` as part of the cell.
    if len(separator) > 1 or (quote and f'{separator} "'.encode() in block):
        return None
    names, above = list(map(str, range(len(layout.names)))), 0 if nth else layout.lines_before_data
    try:
        rows = read_csv(
            pa.py_buffer(block),
            ReadOptions(use_threads=False, block_size=size, skip_rows=above, column_names=names),
            ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=False),
            ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[place] for place in places],
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowException:
        return None
    # A quote that was left open would have swallowed the lines after it.
    return None if quote and above + len(rows) <= block.count(ending, 0, -1) else rows


def _rows(path: FilePath, layout: Layout, done: int) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's line, with its cells or with why it does not fit."""
    line, width = done + 1, len(layout.names)
    with open_text(path) as text:
        try:
            for last_line, cells in layout.split(islice(text, done, None), strict=True):
                if any(map(str.strip, cells)) and not (is_comment(cells) and len(cells) != width):
                    yield line, _misfit(cells, layout) or cells + [""] * (width - len(cells))
                line = done + last_line + 1
        except csv.Error:
            # Text in another encoding can look like that, and reading on finds it out.
            deque(text, maxlen=0)
            raise InputError(
                f'{path}, line {line}: a quote (") is not closed where its cell ends: '
                "close it, and double any quote inside the cell"
            ) from None


def _misfit(cells: list[str], layout: Layout) -> str | None:
    count, width = len(cells), len(layout.names)
    # Between spaces no cell can be empty, so a short row has lost one from anywhere.
    if count == width or (count < width and layout.separator != SPACES):
        return None
    is_padded = count <= layout.usual_width and not any(map(str.strip, cells[width:]))
    if count > width and (is_padded or cells[width - 1] == layout.tag):
        return None
    fix = f"put a cell that holds {layout.separator!r} in quotes" if layout.quoted else "mend it"
    return f"{count} cells for {width} columns: {fix}"
