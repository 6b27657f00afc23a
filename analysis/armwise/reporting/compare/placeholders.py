"""Cells that stand for a missing arm or user."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.files.tables.cells import FORMULA_ERRORS, NULL_WORDS
from armwise.model.values import MISSING_WORDS
from armwise.reporting.compare.repeats import HEAD_ROWS, UNIQUE

_WORDS = sorted(MISSING_WORDS.union(map(str.lower, (*NULL_WORDS, *FORMULA_ERRORS))) - {UNIQUE})
_LENGTHS = set(map(len, _WORDS))
# Such as `guest`, `0` or `-1`.
_NO_SERIAL_NUMBER = r"^(-1|[^1-9]*)$"
_CROWD = 10


def is_placeholder(cells: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Where text is null, or a word such as `(not set)` or `undefined`."""
    found = [np.zeros(0, bool)]
    for chunk in cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]:
        missing = chunk.is_null()
        # Most ids are told from all these words by their length or their digits alone.
        lengths = set(pc.min_max(pc.binary_length(chunk)).as_py().values())
        if (len(lengths) > 1 or lengths <= _LENGTHS) and not pc.all(
            pc.ascii_is_decimal(chunk)
        ).as_py():
            words = pc.ascii_lower(pc.ascii_trim_whitespace(chunk))
            missing = pc.or_(missing, pc.is_in(words, pa.array(_WORDS)))
        found.append(np.asarray(missing))
    return np.concatenate(found)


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
