"""From a table's cells to each user's value of a metric."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import listed, named, quoted, suggest
from armwise.files.problems import too_many
from armwise.files.tables import Column, Table
from armwise.files.tables.cells import NULL_WORDS
from armwise.files.tables.table import A_NUMBER
from armwise.model.values import MAX_MAGNITUDE
from armwise.reporting.compare.users import Users

Blank = Literal["zero", "skip"]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cells:
    """One column as numbers, NaN where a cell is blank or junk, or its row is left out."""

    column: str
    values: Floats
    # The rows of each kind.
    blank: NDArray[np.intp]
    junk: NDArray[np.intp]

    def only(self, keep: NDArray[np.bool_]) -> "Cells":
        """With the other rows left out."""
        if keep.all():
            return self
        blank, junk = self.blank[keep[self.blank]], self.junk[keep[self.junk]]
        return Cells(self.column, np.where(keep, self.values, np.nan), blank, junk)


@dataclass(frozen=True)
class Formula:
    """`COLUMN`, `COLUMN/COLUMN`, or `COLUMN=VALUE` with the value that it counts."""

    columns: list[str]
    value: str | None = None


def needed_column(metric: str) -> Column:
    """The column by which a metric's header is found."""
    return Column(metric, metric.partition("=")[0], metric.partition("/")[0])


def read_metric(table: Table, metric: str) -> Formula:
    """A column of that very name comes before any other reading."""
    if column := table.find(metric):
        return Formula([column])
    if "=" in metric:
        name, value = metric.split("=", 1)
        return Formula([table.require(name)], value)
    return Formula([table.require(name) for name in metric.split("/", 1)])


def metric_cells(table: Table, metric: str) -> list[Cells]:
    """The numerator, then any denominator."""
    formula = read_metric(table, metric)
    if formula.value is not None:
        return [_matches(table, formula.columns[0], formula.value)]
    return [number_cells(table, column) for column in formula.columns]


def number_cells(table: Table, column: str) -> Cells:
    """A column that must hold numbers, but for a few cells."""
    cells = table.cells(column)
    is_float = cells.type == pa.float64()
    values = np.asarray(cells if is_float else table.numbers_or_null(column))
    unknown = np.flatnonzero(~((values >= -MAX_MAGNITUDE) & (values <= MAX_MAGNITUDE)))
    found = cells.take(unknown) if len(unknown) else cells[:0]
    is_blank = np.asarray(found.is_null(nan_is_null=True))
    if cells.type == pa.string():
        is_blank = is_blank | np.asarray(pc.is_in(found, pa.array(NULL_WORDS)))
    blank, junk = unknown[is_blank], unknown[~is_blank]
    if len(blank) == len(table):
        raise InputError(f"{table.name}: {named(column)} is blank in every row")
    if len(unknown) == len(table) or too_many(len(junk), len(table) - len(blank)):
        example = f"{column}={cells[junk[0]].as_py()}"
        raise InputError(
            f"{table.complaint(column, int(junk[0]), A_NUMBER)}, and {len(junk) - 1:,} more cells "
            f"are no numbers: mend them or, to count one value, use --metric {quoted(example)}"
        )
    return Cells(column, _with(values, junk, np.nan), blank, junk)


def blank_rule(table: Table, cells: Cells, users: Users, given: Blank | None) -> Blank:
    """Whether a blank is a user who did nothing or one who was not measured."""
    if given:
        return given
    # Among a user's many rows, a blank is a row about something else.
    if users.have_several_rows:
        return "zero"
    if too_many(len(cells.blank), len(table)) and not (cells.values == 0).any():
        raise InputError(
            f"{named(cells.column)} is never 0 but is blank in {len(cells.blank):,} rows, first in "
            f"{table.where(int(cells.blank[0]))}: add --blank zero if those users did nothing, "
            "or --blank skip to leave them out of this metric"
        )
    return "skip"


def per_user(cells: Cells, users: Users, blank: Blank) -> Floats:
    """Each user's sum, NaN for a user with a junk cell and, if blanks are skipped, only blanks."""
    if blank == "skip" and not users.have_several_rows:
        return cells.values
    totals = users.sum(_with(cells.values, cells.blank, 0))
    if blank == "skip":
        totals[users.sum(_with(np.ones(len(cells.values)), cells.blank, 0)) == 0] = np.nan
    return totals


def is_yes_or_no(values: Floats) -> bool:
    """Whether every known value is 0 or 1."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def is_flag(cells: Cells) -> bool:
    """Whether a column says yes or no. One that is 1 in every row is there to be counted."""
    return is_yes_or_no(cells.values) and bool(len(cells.blank) or (cells.values == 0).any())


def covariate_per_user(cells: Cells, users: Users) -> Floats:
    """Each user's value from before the test. One who has none gets everyone's mean."""
    result = cells.values
    if users.of_row is not None:
        known = ~np.isnan(cells.values)
        owners, values = users.of_row[known], cells.values[known]
        result = np.full(len(users), np.nan)
        result[owners] = values
        # Summing a value that each of a user's rows repeats would mix in how active they were.
        if (result[owners] != values).any():
            result[owners] = users.sum(np.nan_to_num(cells.values))[owners]
    unknown = np.isnan(result)
    if not unknown.any():
        return result
    return np.where(unknown, 0.0 if unknown.all() else result.mean(where=~unknown), result)


def _with(values: Floats, rows: NDArray[np.intp], value: float) -> Floats:
    """With a value in some rows. The caller's own data frame may hold `values`, so they stay."""
    if len(rows):
        values = values.copy()
        values[rows] = value
    return values


def _matches(table: Table, column: str, value: str) -> Cells:
    text = table.text(column)
    found = pc.unique(text).drop_null().to_pylist()
    spellings = [cell for cell in found if cell.strip().casefold() == value.strip().casefold()]
    if value.strip() == "1":
        # Every spelling of yes, so that this counts what the column alone takes as a share.
        numbers = table.numbers_or_null(column)
        spellings = pc.unique(text.filter(pc.equal(numbers, 1))).to_pylist()
    if not spellings:
        raise InputError(
            f"{table.name}: {named(column)} is never {quoted(value)}"
            f"{suggest(value, found[:1000])}: its values are {listed(found) or 'all blank'}"
        )
    values = np.asarray(pc.is_in(text, pa.array(spellings)), float)
    return Cells(column, values, np.empty(0, np.intp), np.empty(0, np.intp))
