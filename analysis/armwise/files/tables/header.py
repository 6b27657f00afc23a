"""Finding the header among a table's first rows, below any title."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from armwise.files.tables.column import Column

# How many rows are looked at.
HEAD_ROWS = 60


class Fit(NamedTuple):
    """How much a row looks like the header. The greatest wins."""

    needed_columns: int
    rows_as_wide: int
    mostly_filled: bool
    earliness: int

    @property
    def row(self) -> int:
        """The row's index."""
        return -self.earliness


def best_header(rows: Sequence[Sequence[str]], needs: Sequence[Column]) -> Fit | None:
    """The row that names the most needed columns, else the first that is as wide as the data."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    fits = [
        Fit(
            needed_columns=sum(bool(column.matches(row)) for column in needs),
            rows_as_wide=widths[len(row)],
            mostly_filled=2 * filled > len(row),
            earliness=-index,
        )
        for index, row in enumerate(rows)
        if (filled := sum(bool(cell.strip()) for cell in row))
        and not (is_comment(row) and _is_remark(row, needs, widths[len(row)]))
    ]
    return max(fits, default=None)


def is_comment(row: Sequence[str]) -> bool:
    """Whether a row starts with #, and not as an order's number or a column's name does."""
    return bool(row) and re.match(r"#+( |$)|##|#\D*$", row[0]) is not None


def _is_remark(row: Sequence[str], needs: Sequence[Column], rows_as_wide: int) -> bool:
    return rows_as_wide < 2 or not all(column.matches(row) for column in needs)
