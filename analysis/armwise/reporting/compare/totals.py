"""Telling a table of totals by arm from a table of users."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import fold, listed
from armwise.files.tables import Table
from armwise.reporting.compare.arms import NO_ARM
from armwise.reporting.compare.findings import ROWS_ARE_USERS
from armwise.reporting.compare.hidden_ids import person_columns

# These may be written as numbers, but are not added up.
_PERIOD = re.compile("(date|day|week|month|hour|time|timestamp|^dt|^ds)$")
# An arm may lack a few of the days or segments that the others have.
_MOST_CELLS = 0.8
_MOST_ROWS = 20_000


def refuse_totals(table: Table, arm_column: str, arm_of_row: NDArray[np.int8]) -> None:
    """Stops if each arm has one row, or one for each day or segment."""
    names = table.columns
    columns = [name for name in names if name != arm_column and names.count(name) == 1]
    if len(table) > _MOST_ROWS or person_columns(columns):
        return
    table, arm_of_row = table.filter(arm_of_row != NO_ARM), arm_of_row[arm_of_row != NO_ARM]
    arms = len(np.unique(arm_of_row))
    labels = [] if len(table) == arms else _labels(table, columns, arm_of_row)
    if labels is not None:
        by = f"arm and {listed(labels)}" if labels else "arm"
        raise InputError(
            f"{table.name} has one row for each {by}, so these are totals by arm, which do not "
            "show how much users differ: give a table with a row per user"
            + (f", or {ROWS_ARE_USERS}" if labels else "")
        )


def _labels(table: Table, columns: Sequence[str], arm_of_row: NDArray[np.int8]) -> list[str] | None:
    """The columns of which every arm has each combination once, if the others are amounts."""
    labels = [name for name in columns if not _is_amount(table, name)]
    # One that says the same as the arm, such as its description, tells no rows apart.
    labels = [name for name in labels if not _follows_arm(table, name, arm_of_row)]
    if not labels or len(labels) == len(columns):
        return None
    combinations = list(zip(*(table.text(name).to_pylist() for name in labels), strict=True))
    if len(set(zip(combinations, arm_of_row.tolist(), strict=True))) < len(table):
        return None
    arms_with = np.array(list(Counter(combinations).values()))
    return labels if np.mean(arms_with > 1) >= _MOST_CELLS else None


def _is_amount(table: Table, column: str) -> bool:
    if _PERIOD.search(fold(column)) and len(pc.unique(table.text(column))) <= len(table) * 0.6:
        return False
    try:
        values = np.asarray(table.numbers_or_null(column).drop_null())
    except InputError:  # such as 1,234, which is an amount however it is read
        return True
    return len(values) > len(table) / 2 and not np.isin(values, (0, 1)).all()


def _follows_arm(table: Table, column: str, arm_of_row: NDArray[np.int8]) -> bool:
    pairs = set(zip(table.text(column).to_pylist(), arm_of_row.tolist(), strict=True))
    return len(pairs) == len(np.unique(arm_of_row))
