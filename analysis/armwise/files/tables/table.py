"""A table that was read, with typed columns and errors that point into the file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import listed, named, quoted, suggest
from armwise.files.tables.cells import AmbiguousCellError, first_where, null_where, text_column
from armwise.files.tables.column import Column
from armwise.files.tables.numbers import decimal_mark, parse_numbers
from armwise.files.tables.times import INSTANT, Times, day_comes_first, from_numbers, parse_times

Positions = range | NDArray[np.int64]
T = TypeVar("T")
# Learns something from all the cells of a column, which come in parts.
Finder = Callable[[Iterable[pa.ChunkedArray]], T]

_SAMPLE_ROWS = 1000
_ROUNDED_ID = r"^(\d[.,]\d+[Ee]\+?\d\d|\d{16,}\.0)$"
# What a spreadsheet shows for a formula that failed.
FORMULA_ERRORS = ("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
A_NUMBER = "a number"
A_TIME = "a time like 2026-03-02T09:00:00Z"


@dataclass(frozen=True, kw_only=True)
class Table:
    """Columns as the source holds them. Each typed view takes a Column or a name."""

    name: str
    arrow: pa.Table
    # Where each row is in the source, counted in `unit`s.
    positions: Positions
    unit: str = "line"
    # Of a text file; a space stands for any run of spaces and tabs.
    separator: str | None = None
    has_header: bool = True
    is_json: bool = False
    # Rows that could not be split into these columns, each as a message.
    misfits: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # Where this is one part of a longer table: applies a finder to a column of the whole.
    from_whole: Callable[[str, Finder[Any]], Any] | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self.arrow.column_names)

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        return f"{self.name}, {self.unit} {self.positions[row]}"

    def filter(self, keep: NDArray[np.bool_]) -> "Table":
        """Some of the rows, which keep their places."""
        if keep.all():
            return self
        positions = as_array(self.positions)[keep]
        return replace(self, arrow=self.arrow.filter(keep), positions=positions)

    def find(self, column: Column | str) -> str | None:
        """The column's name in this table, if it is there."""
        found = _wanted(column).matches(self.columns)
        if len(found) > 1:
            raise InputError(f"{self.name} has the columns {listed(found)}: rename all but one")
        return found[0] if found else None

    def require(self, column: Column | str) -> str:
        """The column's name in this table."""
        if (found := self.find(column)) is not None:
            return found
        name, *others = _wanted(column).names
        raise InputError(
            f"{self.name} has no column {named(name)}"
            + (f" (or {listed(others[:3])})" if others else "")
            + f"{suggest(name, self.columns)}: its columns are {listed(self.columns)}"
        )

    def cells(self, column: Column | str) -> pa.ChunkedArray:
        """A column as it was read."""
        return self.arrow[self.require(column)]

    def text(self, column: Column | str) -> pa.ChunkedArray:
        """A column as text, null where it is blank."""
        cells = self.cells(column)
        if pa.types.is_floating(cells.type):
            cells = null_where(pc.is_nan(cells), cells)
            distinct = pc.unique(cells)
            return text_column(distinct.to_pylist()).take(pc.index_in(cells, distinct))
        try:
            return cells.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return text_column(cells.to_pylist())

    def ids(self, column: Column | str, *, blank_ok: bool = False) -> pa.ChunkedArray:
        """A column of ids, as text exactly as typed."""
        cells = self.text(column)
        sample = cells[:_SAMPLE_ROWS] if not cells.null_count else cells.drop_null()[:_SAMPLE_ROWS]
        if pc.any(pc.match_substring_regex(sample, _ROUNDED_ID)).as_py():
            row = first_where(pc.match_substring_regex(cells, _ROUNDED_ID)) or 0
            raise InputError(
                f"{self.describe(column, row)}, a long id that was rounded as a number: "
                "export the column again as text"
            )
        # pandas writes whole numbers so when their column has a blank.
        floats = (pc.all(pc.match_substring_regex(c, r"^\d+\.0$")).as_py() for c in (sample, cells))
        if not self.is_json and all(floats):
            cells = pc.utf8_slice_codeunits(cells, 0, -2)
        if pc.any(pc.starts_with(cells, "#")).as_py():
            cells = null_where(pc.is_in(cells, pa.array(FORMULA_ERRORS)), cells)
        return self._complete(column, cells, "an id", blank_ok)

    def numbers(self, column: Column | str, *, blank_ok: bool = False) -> pa.ChunkedArray:
        """A column of finite floats."""
        return self._complete(column, self.numbers_or_null(column), A_NUMBER, blank_ok)

    def times(self, column: Column | str, *, blank_ok: bool = False) -> pa.ChunkedArray:
        """A column of instants in UTC."""
        return self._complete(column, self.times_or_null(column).values, A_TIME, blank_ok)

    def numbers_or_null(self, column: Column | str) -> pa.ChunkedArray:
        """A column of finite floats, null where a cell is blank or junk."""
        cells = self.cells(column)
        if _is_numeric(cells.type) or pa.types.is_boolean(cells.type):
            values = cells.cast(pa.float64(), safe=False)
        else:
            with self._unambiguous(column):
                mark = partial(self._decimal_mark, column)
                values = parse_numbers(self.text(column), self.separator, mark)
        return null_where(pc.invert(pc.is_finite(values)), values)

    def times_or_null(self, column: Column | str) -> Times:
        """A column of instants, null where a cell is blank or junk."""
        cells = self.cells(column)
        if pa.types.is_timestamp(cells.type):
            return Times(cells.cast(INSTANT, safe=False), assumed_utc=cells.type.tz is None)
        with self._unambiguous(column):
            if _is_numeric(cells.type):
                return from_numbers(cells.cast(pa.float64(), safe=False))
            return parse_times(self.text(column), lambda: self.settle(column, day_comes_first))

    def settle(self, column: Column | str, finder: Finder[T]) -> T:
        """What the whole of a column shows, so that all parts of a table are read alike."""
        if self.from_whole is None:
            return finder([self.text(column)])
        return cast(T, self.from_whole(self.require(column), finder))

    def complaint(self, column: Column | str, row: int, wanted: str) -> str:
        """Says that a cell is not what was wanted."""
        return f"{self.describe(column, row)}, where {wanted} is needed"

    def describe(self, column: Column | str, row: int) -> str:
        """A cell's place and value, for a message."""
        name = self.require(column)
        value = self.arrow[name][row].as_py()
        return f"{self.where(row)}: {named(name)} is {'blank' if value is None else quoted(value)}"

    def _complete(
        self, column: Column | str, values: pa.ChunkedArray, wanted: str, blank_ok: bool
    ) -> pa.ChunkedArray:
        cells = self.cells(column)
        count = values.null_count - (cells.null_count if blank_ok else 0)
        if not count:
            return values
        bad = pc.and_(values.is_null(), cells.is_valid()) if blank_ok else values.is_null()
        others = f" and the {count - 1:,} more like it" if count > 1 else ""
        complaint = self.complaint(column, first_where(bad) or 0, wanted)
        raise InputError(f"{complaint}: mend or remove this row{others}")

    @contextmanager
    def _unambiguous(self, column: Column | str) -> Iterator[None]:
        try:
            yield
        except AmbiguousCellError as error:
            row = first_where(pc.starts_with(self.text(column), error.cell))
            raise InputError(f"{self.describe(column, row or 0)}, and {error}") from None

    def _decimal_mark(self, column: Column | str) -> str | None:
        """That of the column's own cells, or else that of the cells beside it."""
        head = (cells for cells in self.arrow[:_SAMPLE_ROWS].columns if cells.type == pa.string())
        # In a file separated by commas, "1,2" in another column is more likely a list.
        marks = {decimal_mark([c]) for c in head} - {
            None,
            "," if self.separator in (None, ",") else None,
        }
        return self.settle(column, decimal_mark) or (marks.pop() if len(marks) == 1 else None)


def as_array(positions: Positions) -> NDArray[np.int64]:
    """A table's positions, which stay a range until a row is taken out."""
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


def _wanted(column: Column | str) -> Column:
    return Column(column) if isinstance(column, str) else column


def _is_numeric(kind: pa.DataType) -> bool:
    return any(f(kind) for f in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal))
