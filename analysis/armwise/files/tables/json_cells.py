"""JSON Lines or a JSON array as columns of text. No type is guessed from the first rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.parallel import in_parallel
from armwise.files.sql import literal, select
from armwise.files.tables.cells import first_where, null_where
from armwise.files.text import FilePath, open_bytes, open_text, read_text

_BLOCK_BYTES = 8 << 20
_MOST_FIELDS = 500


class JsonCells(NamedTuple):
    """Some of a file's objects. A nested value stays JSON text."""

    columns: dict[str, pa.ChunkedArray]
    # "line" or "entry", and each row's number.
    unit: str
    numbers: NDArray[np.int64]
    # A message for each record that is no object.
    faults: list[str]


def json_cells(path: FilePath) -> Iterator[JsonCells]:
    """JSON Lines are streamed. An array has to be read whole."""
    with open_text(path) as text:
        is_array = text.read(1000).lstrip().startswith("[")
    if not is_array:
        return in_parallel(lambda block: _cells(path, "line", *block), _lines(path))
    try:
        entries = msgspec.json.decode(read_text(path), type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return iter([_cells(path, "entry", 0, pa.array(map(bytes, entries), pa.string()))])


def _lines(path: FilePath) -> Iterator[tuple[int, pa.Array]]:
    """Blocks of lines, each with the number of lines before it."""
    done = 0
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            if not block.isascii():
                block.decode()
            ending = b"\n" if block.find(b"\n", 0, -1) >= 0 else b"\r"
            ends = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord(ending)) + 1
            offsets = np.concatenate([[0], ends, [len(block)]]).astype(np.int32)
            yield (
                done,
                pa.StringArray.from_buffers(len(ends) + 1, *map(pa.py_buffer, (offsets, block))),
            )
            done += len(ends) + 1


def _cells(path: FilePath, unit: str, before: int, records: pa.Array) -> JsonCells:
    numbers, faults, shapes = np.arange(len(records)) + before + 1, [], _shapes(records)
    if shapes.null_count:
        # Files that were joined keep a byte-order mark each.
        records = pc.utf8_trim(records, " \t\r\n\ufeff")
        shapes = _shapes(records)
        is_faulty = pc.and_(shapes.is_null(), pc.not_equal(records, ""))
        for row in pc.indices_nonzero(is_faulty).to_pylist():
            faults.append(f"{path}, {unit} {numbers[row]}: {_fault(records[row].as_py())}")
        is_object = np.asarray(shapes.is_valid())
        numbers, records, shapes = numbers[is_object], records.filter(is_object), shapes.drop_null()
    samples = pa.table({"record": records.take(pc.index_in(pc.unique(shapes), shapes))})
    names = pc.unique(pc.list_flatten(select("json_keys(record)", samples)[0])).to_pylist()
    if len(names) > _MOST_FIELDS:
        raise InputError(f"{path} has over {_MOST_FIELDS} different fields: give an object a row")
    columns = {}
    for group in _distinct_to_duckdb(names):
        structure = literal(msgspec.json.encode(dict.fromkeys(group, "VARCHAR")).decode())
        found = select(f"json_transform(record, {structure})", pa.table({"record": records}))[0]
        for name, cells in zip(group, found.flatten(), strict=True):
            columns[name] = _as_written(null_where(pc.equal(cells, ""), cells), name, records)
    return JsonCells(columns, unit, numbers, faults)


def _as_written(cells: pa.ChunkedArray, name: str, records: pa.Array) -> pa.ChunkedArray:
    """The number 7.0 is 7, as pandas writes whole numbers so. The text "7.0" stays."""
    first = first_where(cells.is_valid())
    if first is None or not cells[first].as_py().endswith(".0"):
        return cells
    if f'"{cells[first]}"' in records[first].as_py():
        return cells
    return pc.replace_substring_regex(cells, r"^(\d{1,15})\.0$", r"\1")


def _shapes(records: pa.Array) -> pa.ChunkedArray:
    """A number for each record's list of fields. It is null for what is no object, or is empty."""
    shape = "nullif(hash(TRY(json_keys(record))), hash([]::VARCHAR[]))"
    return select(f"nullif({shape}, hash(NULL::VARCHAR[]))", pa.table({"record": records}))[0]


def _distinct_to_duckdb(names: list[str]) -> list[list[str]]:
    """The names in groups within which no two differ only by case."""
    groups, seen = defaultdict(list), Counter[str]()
    for name in filter(None, names):
        groups[seen[name.lower()]].append(name)
        seen[name.lower()] += 1
    return list(groups.values())


def _fault(record: str) -> str:
    try:
        msgspec.json.decode(record, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        return f"{error}: give one whole JSON object a line"
    return "the object has no fields"
