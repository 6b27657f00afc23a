"""Sources whose cells have types already: Parquet and data frames."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.sql import select
from armwise.files.tables.cells import null_where, text_column
from armwise.files.tables.column import Wanted
from armwise.files.tables.table import Table
from armwise.files.text import FilePath

_PART_ROWS = 100_000
_PART_BYTES = 16 << 20


def parquet_parts(path: FilePath, wanted: Wanted) -> Iterator[Table]:
    """A Parquet file in parts of bounded size or, where dictionaries are wanted, whole."""
    try:
        header = pq.ParquetFile(path).schema_arrow.names
        names, encoded, done = wanted.among(header), wanted.encoded_among(header), 0
        with pq.ParquetFile(path, read_dictionary=encoded, pre_buffer=False) as file:
            if encoded or not file.metadata.num_rows:
                yield _part(str(path), file.read(names), 0, encoded)
                return
            first = file.metadata.row_group(0)
            fitting = max(_PART_BYTES * first.num_rows // max(first.total_byte_size, 1), 1000)
            for batch in file.iter_batches(
                min(fitting, _PART_ROWS), columns=names, use_threads=False
            ):
                yield _part(str(path), pa.table(batch), done)
                done += len(batch)
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is a damaged or unfinished Parquet file: copy it again") from None


def frame_parts(frame: Any, name: str, wanted: Wanted) -> Iterator[Table]:
    """A pandas, Polars or Arrow table, in the same way."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        arrow = _from_pandas(frame)
    elif hasattr(frame, "__arrow_c_stream__"):
        arrow = pa.table(frame)
    else:
        kind = type(frame).__name__
        raise InputError(f"{name} is a {kind}: give a path or a pandas, Polars or Arrow table")
    encoded, rows = wanted.encoded_among(arrow.column_names), max(len(arrow), 1)
    for start in range(0, rows, size := rows if encoded else _PART_ROWS):
        yield _part(name, arrow.slice(start, size), start, encoded)


def _from_pandas(frame: Any) -> pa.Table:
    if index := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(index)
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            # Cells of several types, such as 7 and "a".
            columns.append(text_column(series.astype(object).where(series.notna(), None)))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _part(name: str, arrow: pa.Table, before: int, encoded: Collection[str] = ()) -> Table:
    names, rows = arrow.column_names, range(before + 1, before + 1 + len(arrow))
    columns = [_plain(cells, n in encoded) for n, cells in zip(names, arrow.columns, strict=True)]
    return Table(name=name, arrow=pa.table(columns, names=names), positions=rows, unit="row")


def _plain(cells: pa.ChunkedArray, may_be_encoded: bool) -> pa.ChunkedArray:
    """One type for all text, in which an empty cell is null."""
    if cells.type == pa.uuid():
        cells = select("cell::VARCHAR", pa.table({"cell": cells}))[0]
    elif isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    is_encoded = pa.types.is_dictionary(cells.type)
    kind = cells.type.value_type if is_encoded else cells.type
    if (
        may_be_encoded
        and is_encoded
        and kind == pa.string()
        and all(c.dictionary.index("").as_py() < 0 for c in cells.chunks)
    ):
        return cells
    kind = pa.string() if kind in (pa.large_string(), pa.string_view()) else kind
    if is_encoded:
        cells = pa.chunked_array(
            [c.dictionary.cast(kind).take(c.indices) for c in cells.chunks], kind
        )
    cells = cells.cast(kind)
    return null_where(pc.equal(cells, ""), cells) if kind == pa.string() else cells
