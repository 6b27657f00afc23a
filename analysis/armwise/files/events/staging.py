"""Events from any files as Parquet that a query engine can read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.events.from_files import read_events
from armwise.files.events.writing import write_events
from armwise.files.problems import EmptyFileError, Problems, too_many
from armwise.files.tables.sources import Source, name_of
from armwise.files.text import FilePath, kind_of
from armwise.model.columns import EVENT_SCHEMA, are_our_columns
from armwise.model.events import EVENT_TYPES

_ALWAYS_FILLED = ("type", "user", "id", "time", "received")


@dataclass(frozen=True)
class StagedEvents:
    """Parquet files of EVENT_SCHEMA, how many events they hold, and what was left out."""

    paths: list[Path]
    rows: int
    problems: Problems


def stage_events(sources: Sequence[Source], folder: Path) -> StagedEvents:
    """Convert each source to a file in `folder`, unless it is in the archive's form already."""
    paths, rows, problems = [], 0, Problems()
    for index, source in enumerate(sources):
        if isinstance(source, str | os.PathLike) and (count := _archived_rows(source)):
            paths.append(Path(source))
        else:
            path = folder / f"events-{index}.parquet"
            try:
                count = _convert(source, path, problems)
            except EmptyFileError as error:
                problems.note(str(error))
                continue
            paths.append(path)
        rows += count
    return StagedEvents(paths, rows, problems)


def _convert(source: Source, path: Path, problems: Problems) -> int:
    found = Problems()
    with path.open("wb") as out:
        count = write_events(read_events(source, problems=found), out, "parquet")
    if too_many(found.count, count + found.count):
        raise InputError(
            f"{found.count:,} of the {count + found.count:,} rows of {name_of(source)} are no "
            f"valid events, too many to judge by the rest. The first is {found.examples[0]}"
        )
    # Purchases may all be bad and yet be few among the impressions.
    for name, bad in found.types.items():
        good = pq.read_table(path, columns=["type"], filters=pc.field("type") == name).num_rows
        if too_many(bad, bad + good):
            raise InputError(
                f"{bad:,} of the {bad + good:,} {name} events in {name_of(source)} are not valid, "
                f"too many to judge by the rest. The first bad row is {found.examples[0]}"
            )
    problems.include(found)
    return count


def _archived_rows(path: FilePath) -> int:
    """The number of events in a file of the archive's form, by its metadata. Otherwise 0."""
    if kind_of(path) != "parquet":
        return 0
    try:
        with pq.ParquetFile(path, read_dictionary=["type"]) as file:
            metadata = file.metadata
            schema = metadata.schema.to_arrow_schema()
            is_ours = (
                are_our_columns(schema.names) and list(schema) == list(EVENT_SCHEMA)[: len(schema)]
            )
            if not is_ours or _has_gaps(metadata):
                return 0
            types = file.read(["type"])["type"].chunks
    except (pa.ArrowException, OSError, KeyError):
        return 0
    known = all(name in EVENT_TYPES for chunk in types for name in chunk.dictionary.to_pylist())
    return int(metadata.num_rows) if known else 0


def _has_gaps(metadata: pq.FileMetaData) -> bool:
    # These fields come first and are flat, so their places among Parquet's leaves are the same.
    places = [EVENT_SCHEMA.get_field_index(name) for name in _ALWAYS_FILLED]
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    statistics = (group.column(place).statistics for group in groups for place in places)
    return any(column is not None and column.null_count for column in statistics)
