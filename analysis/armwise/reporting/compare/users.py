"""Which user each row of a table belongs to."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from armwise.files.names import quoted
from armwise.files.placeholders import is_placeholder
from armwise.files.tables import TIME, Table
from armwise.reporting.compare.crowds import is_crowd
from armwise.reporting.compare.findings import counted
from armwise.reporting.compare.repeats import Repeats, find_repeats
from armwise.results.report import Check


@dataclass(frozen=True)
class Users:
    """Users by number: the user of each row, and the arm of each user.

    A row that is left out stands as a user of its own in NO_ARM, which spares copying the table.
    """

    # None where each row is one user.
    of_row: NDArray[np.int32] | None
    arm: NDArray[np.int8]
    in_two_arms: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.arm)

    @property
    def have_several_rows(self) -> bool:
        """Whether any user does."""
        return self.of_row is not None

    def sum(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each user's total. One NaN makes it NaN."""
        if self.of_row is None:
            return values
        return np.asarray(np.bincount(self.of_row, values, len(self)), float)


def repeated_ids(cells: pa.ChunkedArray, among: NDArray[np.bool_]) -> tuple[Repeats, Repeats]:
    """The ids that users repeat, and the words that many people share in place of an id."""
    repeats = find_repeats(cells, among)
    shared = is_placeholder(repeats.values) | is_crowd(repeats.values, repeats.sizes, cells)
    return repeats.only(~shared), repeats.only(shared)


def users_by_row(arm_of_row: NDArray[np.int8]) -> Users:
    """Each row is one user."""
    return Users(None, arm_of_row, np.zeros(len(arm_of_row), bool))


def users_by_id(
    table: Table, repeats: Repeats, arm_of_row: NDArray[np.int8]
) -> tuple[Users, Check]:
    """Rows with one id are one user, who stays in the first arm that they were seen in."""
    rows, groups, first_rows = repeats.rows, repeats.groups, repeats.first_rows
    arms = arm_of_row[rows]
    if (arms != arm_of_row[first_rows][groups]).any() and (time := table.find(TIME)):
        first_rows = _earliest_rows(table, time, repeats)
    elsewhere = np.flatnonzero(arms != arm_of_row[first_rows][groups])
    moved, at = np.unique(groups[elsewhere], return_index=True)
    check = counted(
        len(moved),
        (
            f"{quoted(repeats.values[group].as_py())} in {table.where(row)}"
            for group, row in zip(moved, rows[elsewhere[at]], strict=True)
        ),
        found="Users seen in a second arm, who stay in their first",
        clean="No user is in two arms.",
        advice="Find out why assignment changed for them: such users shrink any effect.",
    )
    if not len(rows):
        return users_by_row(arm_of_row), check

    is_first = np.ones(len(table), bool)
    is_first[rows] = False
    is_first[first_rows] = True
    of_row = np.cumsum(is_first, dtype=np.int32) - 1
    of_row[rows] = of_row[first_rows][groups]
    arm = arm_of_row[is_first]
    in_two_arms = np.zeros(len(arm), bool)
    in_two_arms[of_row[first_rows[moved]]] = True
    return Users(of_row, arm, in_two_arms), check


def _earliest_rows(table: Table, column: str, repeats: Repeats) -> NDArray[np.intp]:
    """Each id's first row by time. A row with no time comes last."""
    times = table.times_or_null(column).values.cast(pa.int64()).take(repeats.rows)
    times = np.asarray(times.fill_null(np.iinfo(np.int64).max))
    earliest = np.full(len(repeats.values), times.max())
    np.minimum.at(earliest, repeats.groups, times)
    return repeats.among(times == earliest[repeats.groups]).first_rows
