"""A number for each text, by which millions of ids are quick to sort."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from armwise.model.values import MAX_ID_BYTES

Prints = NDArray[np.uint64]

_PART_ROWS = 1 << 15
_MIX = np.uint64(0x9E3779B97F4A7C15)
# For 0 to 8 bytes, the bits of a word that they fill.
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


def fingerprints(text: pa.ChunkedArray) -> Prints:
    """A number for each cell. Equal cells get equal numbers, and others almost never do."""
    return np.concatenate([np.empty(0, np.uint64), *map(_of_part, _parts(text))])


def _parts(text: pa.ChunkedArray) -> Iterator[pa.StringArray]:
    for chunk in text.chunks:
        chunk = chunk.fill_null("") if chunk.null_count else chunk
        yield from (chunk[start : start + _PART_ROWS] for start in range(0, len(chunk), _PART_ROWS))


def _of_part(text: pa.StringArray) -> Prints:
    """From eight bytes at a time. PyArrow gives no hashes, and DuckDB's take longer to load."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
    sizes = np.diff(ends)
    longest, is_even = min(int(sizes.max()), MAX_ID_BYTES), sizes.min() == sizes.max() > 0
    padded = b"".join([data[ends[0] : ends[-1]] if longest else b"", bytes(longest + 8)])
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    # Most ids have one length, and then their words lie at even steps.
    starts = np.s_[: ends[-1] - ends[0] : sizes[0]] if is_even else ends[:-1] - ends[0]
    sizes = sizes[:1] if is_even else sizes
    prints = np.zeros(len(text), np.uint64)
    # From the end, so that the zeros past a short text change nothing.
    for done in reversed(range(0, longest, 8)):
        prints ^= word_at[done:][starts] & _MASKS.take(sizes - done, mode="clip")
        prints ^= prints >> 32
        prints *= _MIX
    return prints
