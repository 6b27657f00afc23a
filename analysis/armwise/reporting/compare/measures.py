"""From a table's cells to each user's value of a metric."""

from dataclasses import dataclass, replace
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
    """One column as numbers, NaN where a cell is blank or junk."""

    column: str
    values: Floats
    blank: NDArray[np.bool_]

    @property
    def junk(self) -> NDArray[np.bool_]:
        """Where a cell holds something that is no number."""
        return np.isnan(self.values) & ~self.blank

    def filter(self, keep: NDArray[np.bool_]) -> "Cells":
        """Some of the rows."""
        if keep.all():
            return self
        return replace(self, values=self.values[keep], blank=self.blank[keep])


def needed_column(metric: str) -> Column:
    """The column by which a metric's header is found."""
    return Column(metric, metric.partition("=")[0], metric.partition("/")[0])


def metric_cells(table: Table, metric: str) -> list[Cells]:
    """The numerator of `COLUMN`, `COLUMN=VALUE` or `COLUMN/COLUMN`, then any denominator."""
    if column := table.find(metric):
        return [number_cells(table, column)]
    if "=" in metric:
        return [_matches(table, *metric.split("=", 1))]
    return [number_cells(table, table.require(name)) for name in metric.split("/", 1)]


def number_cells(table: Table, column: str) -> Cells:
    """A column that must hold numbers, but for a few cells."""
    values = np.asarray(table.numbers_or_null(column))
    values = np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)
    blank = np.isnan(values)
    if blank.any():
        text = table.text(column)
        blank = np.asarray(pc.or_(text.is_null(), pc.is_in(text, pa.array(NULL_WORDS))))
    cells = Cells(column, values, blank)
    junk = np.flatnonzero(cells.junk)
    if blank.all():
        raise InputError(f"{table.name}: {named(column)} is blank in every row")
    if np.isnan(values).all() or too_many(len(junk), int((~blank).sum())):
        example = f"{column}={table.text(column)[junk[0]].as_py()}"
        raise InputError(
            f"{table.complaint(column, int(junk[0]), A_NUMBER)}, and {len(junk) - 1:,} more cells "
            f"are no numbers: mend them or, to count one value, use --metric {quoted(example)}"
        )
    return cells


def blank_rule(table: Table, cells: Cells, users: Users, given: Blank | None) -> Blank:
    """Whether a blank is a user who did nothing or one who was not measured."""
    if given:
        return given
    # Among a user's many rows, a blank is a row about something else.
    if len(users) < len(table):
        return "zero"
    blanks = np.flatnonzero(cells.blank)
    if too_many(len(blanks), len(table)) and not (cells.values == 0).any():
        raise InputError(
            f"{named(cells.column)} is never 0 but is blank in {len(blanks):,} rows, first in "
            f"{table.where(int(blanks[0]))}: add --blank zero if those users did nothing, "
            "or --blank skip to leave them out of this metric"
        )
    return "skip"


def per_user(cells: Cells, users: Users, blank: Blank) -> Floats:
    """Each user's sum, NaN for a user with a junk cell and, if blanks are skipped, only blanks."""
    if not cells.blank.any():
        return users.sum(cells.values)
    totals = users.sum(np.where(cells.blank, 0.0, cells.values))
    if blank == "skip":
        totals[users.sum((~cells.blank).astype(float)) == 0] = np.nan
    return totals


def is_yes_or_no(values: Floats) -> bool:
    """Whether every known value is 0 or 1."""
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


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


def _matches(table: Table, name: str, value: str) -> Cells:
    column = table.require(name)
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
    return Cells(column, values, np.zeros(len(values), bool))
