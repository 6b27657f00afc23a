"""Reading events, which must pass the same rules as over HTTP."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

import msgspec
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.events.rows import ID_FIELDS, NEEDED, Fields, row_types, table_rows
from armwise.files.fields import explain
from armwise.files.names import quoted, suggest
from armwise.files.problems import EmptyFileError, Problems
from armwise.files.records import json_object, json_records
from armwise.files.tables.cells import EXACT_BELOW
from armwise.files.tables.sources import Source, name_of, read_parts
from armwise.files.text import FilePath, kind_of
from armwise.model.columns import to_table
from armwise.model.events import EVENT_TYPES, BaseEvent, Event

_BATCH_EVENTS = 20_000
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")

_decode = msgspec.json.Decoder(Event).decode
_encode = msgspec.json.Encoder(order="sorted").encode


class _BadRow(NamedTuple):
    message: str
    type: object = None


def read_events(
    source: Source,
    *,
    problems: Problems | None = None,
    latest: datetime | None = None,
) -> Iterator[pa.Table]:
    """The events of a file or data frame, in batches of EVENT_SCHEMA.

    A bad row raises, unless there are `problems` to record it in. An event with no `received`
    gets its `time`. One whose `time` is after `latest` is a bad row.
    """
    found = Problems()
    if isinstance(source, str | os.PathLike) and kind_of(source) == "json":
        rows = _from_json(source, latest)
    else:
        rows = _from_table(source, latest, found)
    batch: list[BaseEvent] = []
    number = 0
    for number, event in enumerate(rows, 1):
        if isinstance(event, _BadRow):
            if problems is None:
                raise InputError(event.message)
            found.add(event.message, str(event.type) if str(event.type) in EVENT_TYPES else "")
            continue
        if event.id is None:
            event.id = _made_id(event, number)
        event.received = event.received or event.time
        batch.append(event)
        if len(batch) == _BATCH_EVENTS:
            yield to_table(batch)
            batch = []
    if not number:
        raise EmptyFileError(f"{name_of(source)} has no events")
    if found.count == number:
        raise InputError(found.examples[0])
    if problems is not None:
        problems.include(found)
    if batch:
        yield to_table(batch)


def _made_id(event: BaseEvent, number: int) -> str:
    """Equal rows each count, and a second reading of the file, even a longer one, repeats none."""
    return blake2b(b"%d %b" % (number, _encode(event)), digest_size=12).hexdigest()


def _from_json(path: FilePath, latest: datetime | None) -> Iterator[BaseEvent | _BadRow]:
    unit, numbered = json_records(path)
    for number, record in numbered:
        fields: Fields = {}
        try:
            try:
                event = _timed(_decode(record), latest)
            except (msgspec.DecodeError, RecursionError, InputError):
                fields = _as_sent(json_object(record))
                event = _timed(_convert(fields), latest)
            yield event
        except InputError as error:
            yield _BadRow(f"{path}, {unit} {number}: {error}", fields.get("type"))


def _from_table(
    source: Source, latest: datetime | None, problems: Problems
) -> Iterator[BaseEvent | _BadRow]:
    for part in read_parts(source, NEEDED):
        yield from map(_BadRow, part.misfits)
        for note in part.notes:
            problems.note(note)
        types = row_types(part)
        for row, fields in enumerate(table_rows(part, problems)):
            if isinstance(fields, str):
                yield _BadRow(fields, types[row].as_py())
                continue
            try:
                yield _timed(_convert(fields), latest)
            except InputError as error:
                yield _BadRow(f"{part.where(row)}: {error}", types[row].as_py())


def _as_sent(record: Fields) -> Fields:
    """Undo what exports do to JSON: nulls for absent fields, 7.0 for 7, "19.90" for 19.90."""
    fields = {name: value for name, value in record.items() if value is not None}
    for name in ID_FIELDS:
        value = fields.get(name)
        if isinstance(value, float) and value.is_integer() and abs(value) < EXACT_BELOW:
            fields[name] = int(value)
    for name in ("value", "latency_ms"):
        if isinstance(text := fields.get(name), str) and _DECIMAL.fullmatch(text):
            fields[name] = float(text)
    if isinstance(fields.get("type"), str):
        fields["type"] = fields["type"].strip().lower()
    return fields


def _convert(fields: Fields) -> BaseEvent:
    name = fields.get("type")
    if name is None:
        raise InputError("`type` is missing")
    kind = EVENT_TYPES.get(str(name))
    if kind is None:
        hint = suggest(str(name), EVENT_TYPES) or f": the types are {', '.join(EVENT_TYPES)}"
        raise InputError(f"`type` is {quoted(name)}{hint}")
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise InputError(explain(error, fields, kind)) from None


def _timed(event: BaseEvent, latest: datetime | None) -> BaseEvent:
    if event.time is None:
        raise InputError("`time` is missing: in a file every event needs one")
    if latest is not None and event.time > latest:
        raise InputError(f"`time` is {event.time:%Y-%m-%dT%H:%M:%SZ}, which is in the future")
    return event
