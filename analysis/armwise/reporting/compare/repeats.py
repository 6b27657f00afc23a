"""The rows of a column that share their value with another row."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True)
class Repeats:
    """`rows` is in the table's order. `groups` holds each one's index into `values`."""

    rows: NDArray[np.intp]
    groups: NDArray[np.int32]
    values: pa.Array

    @property
    def sizes(self) -> NDArray[np.intp]:
        """How many rows each value has."""
        return np.bincount(self.groups, minlength=len(self.values))

    @property
    def first_rows(self) -> NDArray[np.intp]:
        """Where each value first stands."""
        first = np.full(len(self.values), np.iinfo(np.intp).max)
        np.minimum.at(first, self.groups, self.rows)
        return first

    def among(self, wanted: NDArray[np.bool_]) -> "Repeats":
        """Some of `rows`."""
        return Repeats(self.rows[wanted], self.groups[wanted], self.values)

    def in_rows(self, keep: NDArray[np.bool_]) -> "Repeats":
        """As they are in a table that was filtered."""
        if keep.all():
            return self
        left = self.among(keep[self.rows])
        left = Repeats(np.cumsum(keep)[left.rows] - 1, left.groups, left.values)
        return left.only(left.sizes > 1)

    def only(self, wanted: NDArray[np.bool_]) -> "Repeats":
        """Some of the values."""
        if wanted.all():
            return self
        kept, numbers = wanted[self.groups], np.cumsum(wanted, dtype=np.int32) - 1
        return Repeats(self.rows[kept], numbers[self.groups[kept]], self.values.filter(wanted))


def find_repeats(cells: pa.ChunkedArray) -> Repeats:
    """A blank cell repeats nothing."""
    rows = np.flatnonzero(cells.is_valid())
    encoded = cells.take(rows).combine_chunks().dictionary_encode()
    found = Repeats(rows, np.asarray(encoded.indices), encoded.dictionary)
    return found.only(found.sizes > 1)
