"""Ids that an app gives to anybody, such as `guest`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.reporting.compare.repeats import HEAD_ROWS

# Such as `guest`, `0` or `-1`.
_NO_SERIAL_NUMBER = r"^(-1|[^1-9]*)$"
_CROWD = 10


def is_crowd(ids: pa.Array, rows: NDArray[np.intp], others: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Which ids are an app's own word for anybody, given how many `rows` each of them has.

    Such an id has far more rows than a user does, and lacks the digits that the `others` have.
    """
    unnumbered = np.asarray(pc.match_substring_regex(ids, _NO_SERIAL_NUMBER))
    if not unnumbered.any():
        return unnumbered
    sample = pc.unique(others[:HEAD_ROWS].drop_null())
    if np.count_nonzero(pc.match_substring_regex(sample, _NO_SERIAL_NUMBER)) > 0.1 * len(sample):
        return np.zeros(len(ids), bool)
    users = rows[~unnumbered]
    usual = np.quantile(users, 0.99) if len(users) else 1
    return np.asarray(unnumbered & (rows > _CROWD * usual))
