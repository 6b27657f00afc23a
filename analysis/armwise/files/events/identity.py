"""Giving events ids, and leaving out those that are known already.

A row with no id is known by its content, and by how many equal rows its file had before it. So
equal rows each count, and no order of rows or overlap of exports makes one count twice.
"""

from binascii import hexlify
from collections.abc import Callable, Iterable
from datetime import date
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.files.sql import identifier, select
from armwise.model.columns import with_columns

Keys = NDArray[np.uint64]
# The events of a type and day that are stored already, with any of the archive's columns.
Stored = Callable[[str, date], Iterable[pa.Table]]

# An order is the same whether or not its export has its lines.
_NO_CONTENT = ("type", "id", "received", "lines", "file")
_NONE = np.empty(0, np.uint64)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class KnownEvents:
    """The events of one type and day that have been read or were stored, in 8 or 16 bytes each."""

    def __init__(self, stored: Iterable[pa.Table]) -> None:
        keys = [key(table) for table in stored for key in (_id_keys, _content_keys)]
        # Each key that was read, moved by its file's number. These give equal rows their numbers.
        self._in_files = _NONE
        # The numbered keys. While all come from one file they all differ, and are not kept.
        self._known = _numbered(np.concatenate(keys)) if keys else None
        self._first_file = np.uint64(0)

    def new(self, events: pa.Table) -> pa.Table:
        """Those that are not known yet, each with an id. They come from `with_keys`."""
        ids = with_columns(events, ["id"])[0]
        keys = np.asarray(events["key"])
        files = np.asarray(events["file"]).astype(np.uint64) * _ODD
        if not len(self._in_files):
            self._first_file = files[0]
        if self._known is None and (files != self._first_file).any():
            self._known = _numbered(self._in_files - self._first_file)
        earlier, self._in_files = _earlier_copies(keys + files, self._in_files)
        keys, is_new = keys + earlier, np.ones(len(keys), bool)
        if self._known is not None:
            copies, every = _earlier_copies(keys, self._known)
            is_new, self._known = copies == 0, every[np.append(True, every[1:] != every[:-1])]
        if ids.null_count:
            made = _as_text(keys)
            ids = made if ids.null_count == len(ids) else pc.coalesce(ids, made)
        events = events.drop_columns({"file", "key", "id"}.intersection(events.column_names))
        events = events.append_column("id", ids)
        return events if is_new.all() else events.filter(is_new)


def with_keys(events: pa.Table) -> pa.Table:
    """Events, whose `file` says where each came from, with the `key` by which each is known."""
    ids = with_columns(events, ["id"])[0]
    keys = _content_keys(events) if ids.null_count else _id_keys(events)
    if 0 < ids.null_count < len(ids):
        keys = np.where(ids.is_valid(), _id_keys(events), keys)
    return events.append_column("key", pa.array(keys))


def _numbered(keys: Keys) -> Keys:
    """Each key plus the number of equal ones before it, sorted."""
    return np.sort(keys + _earlier_copies(keys, _NONE)[0])


def _earlier_copies(keys: Keys, earlier: Keys) -> tuple[Keys, Keys]:
    """How often each key came before, among these and the sorted `earlier`; and all, sorted."""
    # A stable sort merges two sorted runs in one pass.
    found = np.sort(keys)
    every = np.sort(np.concatenate([earlier, found]), kind="stable")
    copies = np.zeros(len(keys), np.uint64)
    if (every[1:] == every[:-1]).any():
        # Equal keys are equal rows, so it does not matter which of them is taken for the first.
        before = earlier.searchsorted(found, "right") - earlier.searchsorted(found)
        copies[np.argsort(keys)] = before + np.arange(len(found)) - found.searchsorted(found)
    return copies, every


def _id_keys(events: pa.Table) -> Keys:
    return _hashed(events.select(["user", "id"]))


def _content_keys(events: pa.Table) -> Keys:
    return _hashed(events.select([name for name in events.column_names if name not in _NO_CONTENT]))


def _hashed(columns: pa.Table) -> Keys:
    """The same whether a field is null or has no column. Stored ids are never made again."""
    filled = [name for name in columns.column_names if columns[name].null_count < len(columns)]
    total = "0::UBIGINT"
    for name in filled:
        term = f"hash(xor(hash({identifier(name)}), {crc32(name.encode())}::UBIGINT))"
        if columns[name].null_count:
            term = f"if({identifier(name)} IS NULL, 0::UBIGINT, {term})"
        total = f"xor({total}, {term})"
    return np.asarray(select(total, columns.select(filled))[0])


def _as_text(keys: Keys) -> pa.Array:
    digits = hexlify(keys.data)
    offsets = np.arange(0, 16 * len(keys) + 1, 16, dtype=np.int32)
    return pa.StringArray.from_buffers(len(keys), pa.py_buffer(offsets), pa.py_buffer(digits))
