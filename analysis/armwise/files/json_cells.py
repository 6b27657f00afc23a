"""JSON Lines or a JSON array as columns of text. No type is guessed from the first rows."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.parallel import in_parallel
from armwise.files.sql import select
from armwise.files.text import FilePath, open_bytes, open_text, read_text

_BLOCK_BYTES = 8 << 20
_MOST_FIELDS = 500


class JsonCells(NamedTuple):
    """Some of a file's objects. A nested value stays JSON text."""

    columns: dict[str, pa.Array]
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
            ending = b"\n" if b"\n" in block[:-1] else b"\r"
            ends = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord(ending)) + 1
            offsets = np.concatenate([[0], ends, [len(block)]]).astype(np.int32)
            yield (
                done,
                pa.StringArray.from_buffers(len(ends) + 1, *map(pa.py_buffer, (offsets, block))),
            )
            done += len(ends) + 1


def _cells(path: FilePath, unit: str, before: int, records: pa.Array) -> JsonCells:
    objects = _objects(records)
    numbers, faults = np.arange(len(records)) + before + 1, []
    if objects.null_count:
        # Files that were joined keep a byte-order mark each.
        records = pc.utf8_trim(records, " \t\r\n\ufeff")
        objects = _objects(records)
        for row in pc.indices_nonzero(
            pc.and_(objects.is_null(), pc.not_equal(records, ""))
        ).to_pylist():
            faults.append(f"{path}, {unit} {numbers[row]}: {_fault(records[row].as_py())}")
        numbers, objects = numbers[np.asarray(objects.is_valid())], objects.drop_null()
    keys, values = objects.keys.dictionary_encode(), objects.items
    if len(keys.dictionary) > _MOST_FIELDS:
        raise InputError(f"{path} has over {_MOST_FIELDS} different fields: give an object a row")
    places = np.full((len(keys.dictionary), len(objects)), -1, np.int32)
    rows = np.repeat(np.arange(len(objects)), np.diff(objects.offsets))
    places[keys.indices, rows] = np.where(
        pc.fill_null(pc.binary_length(values), 0), np.arange(len(values)), -1
    )
    columns = (values.take(pa.array(place, mask=place < 0)) for place in places)
    return JsonCells(
        dict(zip(keys.dictionary.to_pylist(), columns, strict=True)), unit, numbers, faults
    )


def _objects(records: pa.Array) -> pa.MapArray:
    as_map = """TRY(json_transform_strict(record, '"MAP(VARCHAR, VARCHAR)"'))"""
    return select(as_map, pa.table({"record": records}))[0].combine_chunks()


def _fault(record: str) -> str:
    try:
        msgspec.json.decode(record, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        return f"{error}: give one whole JSON object a line"
    return "the object has a field twice"
