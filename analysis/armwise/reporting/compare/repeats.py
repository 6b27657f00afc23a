"""The rows of a column that share their value with another row."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# A table's first rows, which show what kind of values a column holds.
HEAD_ROWS = 50_000
# Past those rows, this may stand for any id that is known to occur only once. A blank is null.
UNIQUE = ""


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

    def only(self, wanted: NDArray[np.bool_]) -> "Repeats":
        """Some of the values."""
        if wanted.all():
            return self
        kept, numbers = wanted[self.groups], np.cumsum(wanted, dtype=np.int32) - 1
        return Repeats(self.rows[kept], numbers[self.groups[kept]], self.values.filter(wanted))


def find_repeats(cells: pa.ChunkedArray, among: NDArray[np.bool_]) -> Repeats:
    """A blank cell repeats nothing."""
    among = among & np.asarray(pc.not_equal(cells, UNIQUE).fill_null(False))
    encoded = cells.filter(among).dictionary_encode()
    if not len(encoded):
        return Repeats(np.empty(0, np.intp), np.empty(0, np.int32), pa.array([], cells.type))
    groups = np.concatenate([chunk.indices for chunk in encoded.chunks])
    found = Repeats(np.flatnonzero(among), groups, encoded.chunks[-1].dictionary)
    return found.only(found.sizes > 1)
