"""Cells that stand for a missing arm, user or item."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.files.tables.cells import NULL_WORDS
from armwise.files.tables.table import FORMULA_ERRORS
from armwise.model.values import MISSING_WORDS

# A blank cell is null by now, which leaves empty text free for a caller's own use.
_WORDS = sorted(MISSING_WORDS.union(map(str.lower, (*NULL_WORDS, *FORMULA_ERRORS))) - {""})
_LENGTHS = set(map(len, _WORDS))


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
