"""Sources whose cells have types already: Parquet, JSON and data frames."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.sql import select
from armwise.files.tables.cells import null_where, text_column
from armwise.files.tables.column import Wanted
from armwise.files.tables.json_cells import json_cells
from armwise.files.tables.table import Table
from armwise.files.text import FilePath

_PART_ROWS = 100_000
_PART_BYTES = 16 << 20
_OTHER_TEXT = (pa.large_string(), pa.string_view())


def parquet_parts(path: FilePath, wanted: Wanted, *, whole: bool) -> Iterator[Table]:
    """A Parquet file, whole or in parts of bounded size."""
    try:
        with pq.ParquetFile(path) as file:
            encoded = wanted.encoded_among(file.schema_arrow.names)
        with pq.ParquetFile(path, read_dictionary=encoded, pre_buffer=whole) as file:
            names, done = wanted.among(file.schema_arrow.names), 0
            if whole or not file.metadata.num_rows:
                yield _part(str(path), file.read(names), 0, wanted)
                return
            first = file.metadata.row_group(0)
            fitting = max(_PART_BYTES * first.num_rows // max(first.total_byte_size, 1), 1000)
            for batch in file.iter_batches(min(fitting, _PART_ROWS), columns=names):
                yield _part(str(path), pa.table(batch), done, wanted)
                done += len(batch)
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is a damaged or unfinished Parquet file: copy it again") from None


def frame_parts(frame: Any, name: str, wanted: Wanted, *, whole: bool) -> Iterator[Table]:
    """A pandas, Polars or Arrow table, whole or in parts of bounded size."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        arrow = _from_pandas(frame)
    elif hasattr(frame, "__arrow_c_stream__"):
        arrow = pa.table(frame)
    else:
        kind = type(frame).__name__
        raise InputError(f"{name} is a {kind}: give a path or a pandas, Polars or Arrow table")
    size = max(len(arrow), 1) if whole else _PART_ROWS
    for start in range(0, max(len(arrow), 1), size):
        yield _part(name, arrow.slice(start, size), start, wanted)


def json_parts(path: FilePath) -> Iterator[Table]:
    """JSON objects as rows of text. A part has a column for each field seen so far."""
    names: dict[str, None] = {}
    for columns, unit, numbers, faults in json_cells(path):
        names |= dict.fromkeys(columns)
        blank = pa.nulls(len(numbers), pa.string())
        arrow = pa.table({name: columns.get(name, blank) for name in names} or {"": blank})
        yield Table(
            name=str(path),
            arrow=arrow,
            positions=numbers,
            unit=unit,
            is_json=True,
            misfits=tuple(faults),
        )


def _from_pandas(frame: Any) -> pa.Table:
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if index:
        frame = frame.reset_index(index)
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            # Cells of several types, such as 7 and "a".
            columns.append(text_column(series.astype(object).where(series.notna(), None)))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _part(name: str, arrow: pa.Table, rows_before: int, wanted: Wanted) -> Table:
    names = arrow.column_names
    encoded = wanted.encoded_among(names)
    columns = [
        cells if column in encoded and _is_clean_dictionary(cells) else _plain(cells)
        for column, cells in zip(names, arrow.columns, strict=True)
    ]
    return Table(
        name=name,
        arrow=pa.table(columns, names=names),
        positions=range(rows_before + 1, rows_before + 1 + len(arrow)),
        unit="row",
    )


def _is_clean_dictionary(cells: pa.ChunkedArray) -> bool:
    if not pa.types.is_dictionary(cells.type) or cells.type.value_type != pa.string():
        return False
    return not any(pc.any(pc.equal(chunk.dictionary, "")).as_py() for chunk in cells.chunks)


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One type for all text, in which an empty cell is null."""
    if cells.type == pa.uuid():
        cells = select("cell::VARCHAR", pa.table({"cell": cells}))[0]
    elif isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if pa.types.is_dictionary(cells.type):
        kind = pa.string() if cells.type.value_type in _OTHER_TEXT else cells.type.value_type
        chunks = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in cells.chunks]
        cells = pa.chunked_array(chunks, kind)
    if cells.type in _OTHER_TEXT:
        cells = cells.cast(pa.string())
    return null_where(pc.equal(cells, ""), cells) if cells.type == pa.string() else cells
