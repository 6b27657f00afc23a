"""Cells as text."""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.files.spreadsheet import GUARDED

# How R, pandas and databases write a missing value.
NULL_WORDS = ("NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", "<NA>", "\\N")

_SPACES = " \t\r\n\0\u00a0\u200b\ufeff"


def cell_text(value: object) -> str | None:
    """A typed cell as its author would have written it: 7.0 is 7."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        # Spreadsheets keep 15 digits of a number, so a longer id that became one is damaged.
        return str(int(value)) if abs(value) < 1e15 else f"{Decimal(repr(value)):.16E}"
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | dict | bool):
        return msgspec.json.encode(value, enc_hook=str).decode()
    return str(value)


def text_column(values: Iterable[object]) -> pa.ChunkedArray:
    """Cells of any types as one column of text."""
    return pa.chunked_array([pa.array([cell_text(value) for value in values], pa.string())])


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without outer spaces or the apostrophe that guards a formula. Blank becomes null."""
    # Spaces, apostrophes and all that is not ASCII are the bytes up to 39, read as signed.
    buffers = (chunk.buffers()[2] or b"" for chunk in cells.chunks)
    if all(np.frombuffer(data, np.int8).min(initial=127) > ord("'") for data in buffers):
        return cells
    bare = pc.utf8_trim(cells, _SPACES)
    if pc.any(pc.starts_with(cells, "'")).as_py():
        guarded = pc.match_substring_regex(cells, f"^'(?:{GUARDED})")
        bare = pc.if_else(guarded, pc.utf8_slice_codeunits(cells, 1), bare)
    return null_where(pc.equal(bare, ""), bare)


def null_where(mask: pa.ChunkedArray, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with null where the mask is true."""
    if not pc.any(mask).as_py():
        return cells
    return pc.if_else(pc.fill_null(mask, False), pa.scalar(None, cells.type), cells)


def as_mask(flags: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Where flags are true."""
    return np.array(pc.fill_null(flags, False), bool)


def first_where(mask: pa.ChunkedArray) -> int | None:
    """The first index at which a mask is true."""
    index: int = pc.index(mask, True).as_py()
    return index if index >= 0 else None


class AmbiguousCellError(Exception):
    """A cell has two readings, and nothing around it says which is meant."""

    def __init__(self, cell: str, advice: str) -> None:
        super().__init__(advice)
        self.cell = cell
