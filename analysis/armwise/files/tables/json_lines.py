"""JSON Lines or a JSON array as columns of text. No type is guessed from the first rows."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.parallel import in_parallel
from armwise.files.sql import query, select
from armwise.files.tables.cells import as_mask, first_where, null_where
from armwise.files.tables.table import Table
from armwise.files.text import FilePath, line_blocks, open_text, read_text

_BLOCK_BYTES = 20 << 20
_MOST_FIELDS = 500
# Objects with the same fields have one shape, so that only one of them is asked for its names.
_SHAPES = "SELECT if(len(k) > 0, hash(k), NULL) FROM (SELECT TRY(json_keys(record)) AS k FROM rows)"


def json_parts(path: FilePath) -> Iterator[Table]:
    """A part has a column for each field seen so far, in which a nested value stays JSON text."""
    names: dict[str, None] = {}
    for part in in_parallel(_with_fields, _records(path)):
        names |= dict.fromkeys(own := part.columns)
        blank = pa.nulls(len(part), pa.string())
        yield replace(
            part, arrow=pa.table({n: part.arrow[n] if n in own else blank for n in names})
        )


def _records(path: FilePath) -> Iterator[Table]:
    """Lines are streamed. An array has to be read whole."""

    def part(records: pa.Array, before: int, unit: str) -> Table:
        rows, places = pa.table({"record": records}), range(before + 1, before + 1 + len(records))
        return Table(name=str(path), arrow=rows, positions=places, unit=unit, is_json=True)

    with open_text(path) as text:
        if text.read(1000).lstrip().startswith("["):
            try:
                entries = msgspec.json.decode(read_text(path), type=list[msgspec.Raw])
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(f"{path}: {error}") from None
            yield part(pa.array(map(bytes, entries), pa.string()), 0, "entry")
            return
    done = 0
    for block, ending in line_blocks(path, _BLOCK_BYTES):
        ends = np.flatnonzero(np.frombuffer(block, np.uint8)[:-1] == ord(ending)) + 1
        buffers = np.concatenate([[0], ends, [len(block)]]).astype(np.int32), block
        yield part(
            pa.StringArray.from_buffers(len(ends) + 1, *map(pa.py_buffer, buffers)), done, "line"
        )
        done += len(ends) + 1


def _with_fields(part: Table) -> Table:
    shapes, misfits = query(_SHAPES, part.arrow)[0], []
    if shapes.null_count:
        # Files that were joined keep a byte-order mark each.
        part = replace(
            part, arrow=pa.table({"record": pc.utf8_trim(part.arrow[0], " \t\r\n\ufeff")})
        )
        shapes = query(_SHAPES, part.arrow)[0]
        is_faulty = pc.and_(shapes.is_null(), pc.not_equal(part.arrow[0], ""))
        for row in pc.indices_nonzero(is_faulty).to_pylist():
            misfits.append(f"{part.where(row)}: {_fault(part.arrow[0][row].as_py())}")
        part, shapes = part.filter(as_mask(shapes.is_valid())), shapes.drop_null()
    samples = part.arrow.take(pc.index_in(pc.unique(shapes), shapes))
    names = pc.unique(pc.list_flatten(select("json_keys(record)", samples)[0])).to_pylist() or [""]
    if len(names) > _MOST_FIELDS:
        raise InputError(f"{part.name} has over {_MOST_FIELDS} fields: give an object a row")
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    found = select("json_extract_string(record, $1::VARCHAR[])", part.arrow, pointers)[0]
    columns = [_as_written(pc.list_element(found, n), part.arrow[0]) for n in range(len(names))]
    return replace(part, arrow=pa.table(columns, names=names), misfits=tuple(misfits))


def _as_written(cells: pa.ChunkedArray, records: pa.ChunkedArray) -> pa.ChunkedArray:
    """The number 7.0 is 7, as pandas writes whole numbers so. The text "7.0" stays."""
    cells = null_where(pc.equal(cells, ""), cells)
    row = first_where(cells.is_valid()) or 0
    if len(cells) and str(cells[row]).endswith(".0") and f'"{cells[row]}"' not in str(records[row]):
        return pc.replace_substring_regex(cells, r"^(\d{1,15})\.0$", r"\1")
    return cells


def _fault(record: str) -> str:
    try:
        msgspec.json.decode(record, type=dict[str, object])
    except (msgspec.DecodeError, RecursionError) as error:
        return f"{error}: give one whole JSON object a line"
    return "the object has no fields"
