"""Writing events in forms that the readers take back unchanged."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, Literal

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.spreadsheet import csv_lines
from armwise.files.text import FilePath
from armwise.model.columns import EVENT_SCHEMA, as_sent, grouped
from armwise.model.events import PURCHASE

EventFormat = Literal["jsonl", "csv", "parquet"]

_SUFFIXES: dict[str, EventFormat] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".parquet": "parquet",
}
_PART_ROWS = 10_000
_DEFAULTS = (("goal", PURCHASE), ("quantity", 1))


def format_of(path: FilePath) -> EventFormat:
    """The format that a file's name asks for."""
    if format := _SUFFIXES.get(Path(path).suffix.lower()):
        return format
    raise InputError(f"cannot tell the format of {path}: end it with .jsonl, .csv or .parquet")


def write_events(
    batches: Iterable[pa.Table | pa.RecordBatch], out: BinaryIO, format: EventFormat
) -> int:
    """Write batches of EVENT_SCHEMA, and return the number of events."""
    count = 0
    if format == "parquet":
        with pq.ParquetWriter(out, EVENT_SCHEMA) as writer:
            for batch in grouped(pa.table(batch).cast(EVENT_SCHEMA) for batch in batches):
                writer.write(batch)
                count += len(batch)
        return count
    if format == "csv":
        out.write(csv_lines([EVENT_SCHEMA.names]).encode("utf-8-sig"))
    encode = _as_csv if format == "csv" else _as_json_lines
    for batch in batches:
        for start in range(0, len(batch), _PART_ROWS):
            out.write(encode(batch.slice(start, _PART_ROWS)))
        count += len(batch)
    return count


def _as_json_lines(batch: pa.Table | pa.RecordBatch) -> bytes:
    return msgspec.json.Encoder().encode_lines(map(_without_defaults, as_sent(batch)))


def _without_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    def brief(part: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in part.items() if v is not None and (k, v) not in _DEFAULTS}

    if "anchor" in fields:
        fields["anchor"] = brief(fields["anchor"])
    if "lines" in fields:
        fields["lines"] = [brief(line) for line in fields["lines"]]
    return brief(fields)


def _as_csv(batch: pa.Table | pa.RecordBatch) -> bytes:
    columns = [map(_cell, batch[name].to_pylist()) for name in EVENT_SCHEMA.names]
    return csv_lines(zip(*columns, strict=True)).encode()


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict | bool) else value
