"""Numbers between Arrow and NumPy. Their own ways would import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def array_of(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """A column of numbers with no nulls."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.from_dlpack(whole)


def columns_of(table: pa.Table) -> list[NDArray[Any]]:
    """Each column of a table of such numbers."""
    return [array_of(column) for column in table.columns]


def column_from(numbers: NDArray[Any]) -> pa.Array:
    """The other way round."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])
