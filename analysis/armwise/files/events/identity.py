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

Keys = NDArray[np.uint64]
# The events of a type and day that are stored already, with any of the archive's columns.
Stored = Callable[[str, date], Iterable[pa.Table]]

# An order is the same whether or not its export has its lines.
_NO_CONTENT = ("type", "id", "received", "lines", "file")
_ODD = np.uint64(0x9E3779B97F4A7C15)


class KnownEvents:
    """The events of one type and day that have been read or were stored, in 16 bytes each."""

    def __init__(self, stored: Iterable[pa.Table]) -> None:
        self._in_files = np.empty(0, np.uint64)
        keys = [key(table) for table in stored for key in (_id_keys, _content_keys)]
        every = np.concatenate([self._in_files, *keys])
        self._known = every + _earlier_copies(every, self._in_files)[0]
        # What `_known` came from, where -2 stands for the archive.
        self._sources = {-2} if keys else set()

    def new(self, events: pa.Table) -> pa.Table:
        """Those that are not known yet, each with an id. `file` says where each came from."""
        ids = events["id"] if "id" in events.column_names else pa.nulls(len(events), pa.string())
        keys = _content_keys(events) if ids.null_count else _id_keys(events)
        if 0 < ids.null_count < len(ids):
            keys = np.where(ids.is_valid(), _id_keys(events), keys)
        files = np.asarray(events["file"]).astype(np.uint64)
        earlier, self._in_files = _earlier_copies(keys + files * _ODD, self._in_files)
        keys = keys + earlier
        is_new = np.ones(len(keys), bool)
        self._sources.update(pc.unique(events["file"]).to_pylist())
        # The keys of one file all differ by now.
        if len(self._sources) > 1:
            self._known.sort()
            is_new = _earlier_copies(keys, self._known)[0] == 0
        self._known = np.concatenate([self._known, keys[is_new]])
        if ids.null_count:
            made = _as_text(keys)
            ids = made if ids.null_count == len(ids) else pc.coalesce(ids, made)
        events = events.drop_columns({"file", "id"}.intersection(events.column_names))
        events = events.append_column("id", ids)
        return events if is_new.all() else events.filter(is_new)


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
