"""A long column of ids without the text of those that stand only once.

Ids are most of a table of users, and matter only where they repeat or are missing. So one reading
keeps their fingerprints, and only if it finds such ids does a second one fetch their text.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.parallel import in_parallel
from armwise.files.placeholders import is_placeholder
from armwise.reporting.compare.fingerprints import Prints, fingerprints
from armwise.reporting.compare.repeats import HEAD_ROWS, UNIQUE

# Of five million fingerprints, each group then fits in the processor's cache.
_GROUP_BITS = 6


def mostly_distinct(cells: pa.ChunkedArray) -> bool:
    """Whether few of the first rows repeat a value. Otherwise fingerprints would spare nothing."""
    head = cells[:HEAD_ROWS]
    return bool(pc.count_distinct(head).as_py() > 0.9 * len(head))


@dataclass(frozen=True)
class IdsOfPart:
    """The ids in one part of a file."""

    text: pa.ChunkedArray
    # Their fingerprints by their highest bits, so that equal ones are in one group.
    groups: list[Prints]
    # The fingerprints of those that are needed even if they do not repeat.
    missing: Prints


def ids_of_part(text: pa.ChunkedArray, with_placeholders: bool) -> IdsOfPart:
    """The slow work on a part, which any thread can do."""
    prints = fingerprints(text)
    group = (prints >> (64 - _GROUP_BITS)).astype(np.uint8)
    ends = np.cumsum(np.bincount(group, minlength=1 << _GROUP_BITS))
    groups = np.split(prints.take(np.argsort(group, kind="stable")), ends[:-1])
    missing = is_placeholder(text) if with_placeholders else np.asarray(text.is_null())
    return IdsOfPart(text, groups, prints[missing])


@dataclass
class SparseIds:
    """Takes a column's parts in order."""

    rows: int = 0
    head: list[pa.Array] = field(default_factory=list)
    groups: list[list[Prints]] = field(default_factory=list)
    missing: list[Prints] = field(default_factory=list)

    def add(self, part: IdsOfPart) -> None:
        """The first rows keep their text, as they show what kind of values the column holds."""
        if self.rows < HEAD_ROWS:
            self.head += part.text[: HEAD_ROWS - self.rows].chunks
        self.rows += len(part.text)
        self.groups.append(part.groups)
        self.missing.append(part.missing)

    def column(self, again: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
        """With UNIQUE for each id whose text is not needed. `again` reads the parts once more."""
        repeated = in_parallel(_repeated, zip(*self.groups, strict=True))
        wanted = np.concatenate([*self.missing, *repeated])
        if len(wanted) > HEAD_ROWS:  # picking out so many would take longer than it spares
            chunks = [chunk for part in again for chunk in part.chunks]
        elif len(wanted):
            parts = in_parallel(partial(_only, pa.array(wanted)), again)
            chunks = [chunk for part in parts for chunk in part.chunks]
        else:
            chunks = [pa.repeat(UNIQUE, HEAD_ROWS)] * (self.rows // HEAD_ROWS + 1)
        rest = pa.chunked_array(chunks, pa.string())[HEAD_ROWS : self.rows]
        return pa.chunked_array([*self.head, *rest.chunks], pa.string())


def _repeated(group: Sequence[Prints]) -> Prints:
    prints = np.concatenate(group)
    # Most have a slot to themselves, and so need not be sorted.
    slots = ((prints >> 32) & ((4 << len(prints).bit_length()) - 1)).astype(np.intp)
    prints = np.sort(prints.compress(np.bincount(slots).take(slots) > 1))
    return prints[1:].compress(prints[1:] == prints[:-1])


def _only(wanted: pa.Array, text: pa.ChunkedArray) -> pa.ChunkedArray:
    is_wanted = np.asarray(pc.is_in(pa.array(fingerprints(text)), wanted))
    # `if_else` would keep room for all the text.
    places = np.where(is_wanted, np.cumsum(is_wanted), 0)
    kept = pa.chunked_array([pa.array([UNIQUE]), *text.filter(is_wanted).chunks], pa.string())
    return kept.take(places)
