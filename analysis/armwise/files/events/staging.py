"""Events from any sources as Parquet that a query engine can read."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.events.inputs import local_sources
from armwise.files.events.mapping import EventMapping
from armwise.files.events.query import query_result
from armwise.files.events.reading import read_events
from armwise.files.events.writing import write_events
from armwise.files.names import listed, plural
from armwise.files.problems import Problems
from armwise.files.tables.sources import Source
from armwise.files.text import FilePath, kind_of
from armwise.model.columns import EVENT_SCHEMA, are_our_columns
from armwise.model.events import EVENT_TYPES

_ALWAYS_FILLED = ("type", "user", "id", "time", "received")


def tables_of(
    given: Sequence[Source], mapping: EventMapping, folder: Path, problems: Problems
) -> Iterable[Source]:
    """The tables that hold the events: the result of the mapping's query, or else all given."""
    if mapping.sql:
        return [query_result(mapping.sql, given, folder, problems)]
    if not given:
        raise InputError("there are no events to read: give a file, a table or --sql")
    return local_sources(given, folder, problems)


def stage_events(
    given: Sequence[Source], folder: Path, problems: Problems, mapping: EventMapping
) -> list[Path]:
    """Files of EVENT_SCHEMA: those given in that form, and one in `folder` for the rest."""
    paths = [folder / "events.parquet"]

    def others() -> Iterator[Source]:
        for source in tables_of(given, mapping, folder, problems):
            if isinstance(source, Path) and mapping == EventMapping() and _is_archived(source):
                paths.append(source)
            else:
                yield source

    with paths[0].open("wb") as out:
        write_events(
            (day.events for day in read_events(others(), problems, mapping)), out, "parquet"
        )
    if problems.refusal:
        raise InputError(problems.refusal)
    if problems.actions:
        problems.note(
            f"Rows of these types are taken as actions: {listed(sorted(problems.actions))}"
        )
    for name, rows in problems.skipped.items():
        problems.note(f"Skipped: {plural(rows, 'row')} {name}")
    return paths


def _is_archived(path: FilePath) -> bool:
    """Whether a file has the archive's form, by its metadata."""
    if kind_of(path) != "parquet":
        return False
    try:
        with pq.ParquetFile(path, read_dictionary=["type"]) as file:
            metadata = file.metadata
            schema = metadata.schema.to_arrow_schema()
            is_ours = (
                are_our_columns(schema.names) and list(schema) == list(EVENT_SCHEMA)[: len(schema)]
            )
            if not is_ours or _has_gaps(metadata):
                return False
            types = file.read(["type"])["type"].chunks
    except (pa.ArrowException, OSError, KeyError):
        return False
    return all(name in EVENT_TYPES for chunk in types for name in chunk.dictionary.to_pylist())


def _has_gaps(metadata: pq.FileMetaData) -> bool:
    # These fields come first and are flat, so their places among Parquet's leaves are the same.
    places = [EVENT_SCHEMA.get_field_index(name) for name in _ALWAYS_FILLED]
    groups = (metadata.row_group(index) for index in range(metadata.num_row_groups))
    statistics = (group.column(place).statistics for group in groups for place in places)
    return any(column is not None and column.null_count for column in statistics)
