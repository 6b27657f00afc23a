"""Taking out of a sheet what is layout and not data."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.names import fold
from armwise.files.tables.cells import as_mask, trimmed
from armwise.files.tables.table import Table

TOTAL_LABEL = r"(?i)^((.+ )?(sub)?totals?|totale|sum|summe|gesamt|average|mean)( \(.*\))?:?$"
_WORD = re.compile(r"[^\W\d]{4}")


def tidy(table: Table) -> Table:
    """Trim every cell, and drop empty rows, repeated headers and totals."""
    names = [name or "" for name in trimmed(pa.chunked_array([table.columns])).to_pylist()]
    columns = [trimmed(cells) for cells in table.arrow.columns]
    keep, notes = np.ones(len(table), bool), table.notes
    if all(cells.null_count for cells in columns):
        keep = as_mask(pc.coalesce(*columns).is_valid())
    if table.has_header:
        keep[_repeated_headers(names, columns)] = False
    if table.has_header and (totals := _totals(columns)):
        keep[totals] = False
        more = f", as are {len(totals) - 1:,} more" if len(totals) > 1 else ""
        notes += (f"{table.where(totals[0])} is a total and is left out{more}",)
    return replace(table, arrow=pa.table(columns, names=names), notes=notes).filter(keep)


def _repeated_headers(names: list[str], columns: list[pa.ChunkedArray]) -> list[int]:
    named = [(name, cells) for name, cells in zip(names, columns, strict=True) if name]
    rows = np.flatnonzero(as_mask(pc.equal(named[0][1], named[0][0]))).tolist() if named else []
    return [row for row in rows if all(fold(c[row].as_py() or "") == fold(n) for n, c in named)]


def _totals(columns: list[pa.ChunkedArray]) -> list[int]:
    """Rows that start with a word like Total, hold no other word, and leave a cell blank."""
    if not (gaps := [cells for cells in columns if 0 < cells.null_count < len(cells)]):
        return []
    is_labelled = pc.match_substring_regex(pc.coalesce(*columns), TOTAL_LABEL)
    return [
        row
        for row in np.flatnonzero(as_mask(is_labelled)).tolist()
        if any(not cells[row].is_valid for cells in gaps)
        and sum(bool(_WORD.search(cells[row].as_py() or "")) for cells in columns) <= 1
    ]
