"""What reading any table of users and items takes: the right shape, and rows that name both."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.names import listed, named
from armwise.files.placeholders import is_placeholder
from armwise.files.tables import Column, Source, Table, read_table
from armwise.files.tables.sources import name_of
from armwise.files.text import kind_of, open_text

_HEAD_ROWS = 20
_FEWEST_ITEMS, _MOST_STARS = 4, 5
# A number under 100, or a way to say that there is none.
_RATING_CELL = re.compile(r'(?i)"?(-?\d\d?([.,]\d+)?|nan?|[?-]|)"?')


def without_missing(table: Table, column: Column | str) -> Table:
    """Guests' rows have a blank or a word such as `(not set)`, which would make them one user."""
    name = table.require(column)
    # Each distinct id is looked at once, as a table can have ten million rows.
    distinct = replace(table, arrow=pa.table({name: pc.unique(table.cells(name))})).text(name)
    words = distinct.filter(is_placeholder(distinct))
    if not len(words):
        return table
    missing = np.asarray(pc.is_in(table.text(name), words.combine_chunks()))
    shown = sorted(word for word in words.to_pylist() if word and word.strip())
    kinds = ["blank"] * (len(shown) < len(words))
    what = " or ".join(kinds + [listed(shown, most=3)] * bool(shown))
    if missing.all():
        raise InputError(f"{table.name}: {named(name)} is {what} in every row")
    note = f"{table.name}: rows whose {named(name)} is {what} are left out: {missing.sum():,}."
    return replace(table.filter(~missing), notes=(*table.notes, note))


@contextmanager
def no_matrix(source: Source, name: str, item: Column) -> Iterator[None]:
    """Where a table cannot be read because it has a column for each item, says so."""
    try:
        yield
    except InputError:
        head = _head(source)
        wide = len(head) > 1 and all(map(_is_row_of_ratings, head[1:]))
        if wide and not item.matches(head[0]):
            raise _matrix_error(name_of(source, name)) from None
        raise


def refuse_narrow_matrix(table: Table) -> None:
    """With four items, a matrix has as many fields as a file of ratings with their times."""
    for column in table.columns:
        values = table.numbers_or_null(column)
        if values.null_count or pc.max(values).as_py() > _MOST_STARS:
            return
    raise _matrix_error(table.name)


def _matrix_error(name: str) -> InputError:
    return InputError(
        f"{name} looks like a matrix with a column for each item, and a row per rating is needed: "
        "give the columns `user`, `item` and `rating`, and leave out the pairs that were not rated"
    )


def _head(source: Source) -> Sequence[Sequence[str]]:
    """The first rows' cells, or none if the source cannot be read at all."""
    with suppress(InputError):
        if not isinstance(source, str | PathLike) or kind_of(source) != "text":
            table = read_table(source)
            rows = (row.values() for row in table.arrow.slice(0, _HEAD_ROWS).to_pylist())
            return [table.columns, *(["" if c is None else str(c) for c in row] for row in rows)]
        with open_text(source) as text:
            lines = [line.strip("\r\n ") for line in islice(text, _HEAD_ROWS) if line.strip()]
        separator = next((one for one in "\t;," if lines and one in lines[-1]), None)
        return [line.split(separator) for line in lines]
    return []


def _is_row_of_ratings(cells: Sequence[str]) -> bool:
    """One cell may be the user."""
    others = sum(not _RATING_CELL.fullmatch(cell.strip()) for cell in cells)
    return len(cells) > _FEWEST_ITEMS and others <= 1
