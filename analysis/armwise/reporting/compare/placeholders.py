"""Cells that stand for a missing arm or user."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.files.tables.cells import FORMULA_ERRORS, NULL_WORDS
from armwise.model.values import MISSING_WORDS

_WORDS = sorted(MISSING_WORDS.union(map(str.lower, (*NULL_WORDS, *FORMULA_ERRORS))))
# Such as `guest`, `0` or `-1`.
_NO_SERIAL_NUMBER = r"^(-1|[^1-9]*)$"
_CROWD = 10
_SAMPLE = 1000


def is_placeholder(cells: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Where text is blank, or a word such as `(not set)` or `undefined`."""
    words = pc.is_in(pc.ascii_lower(pc.ascii_trim_whitespace(cells)), pa.array(_WORDS))
    return np.asarray(pc.or_(words, cells.is_null()))


def is_crowd(ids: pa.Array, rows: NDArray[np.intp], others: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Which ids are an app's own word for anybody, given how many `rows` each of them has.

    Such an id has far more rows than a user does, and lacks the digits that the `others` have.
    """
    sample = pc.unique(others.take(np.arange(0, len(others), 1 + len(others) // _SAMPLE)))
    unnumbered = np.asarray(pc.match_substring_regex(ids, _NO_SERIAL_NUMBER))
    if np.mean(pc.match_substring_regex(sample.drop_null(), _NO_SERIAL_NUMBER)) > 0.1:
        return np.zeros(len(ids), bool)
    users = rows[~unnumbered]
    usual = np.quantile(users, 0.99) if len(users) else 1
    return np.asarray(unnumbered & (rows > _CROWD * usual))
