"""Events from any tables, which must pass the same rules as over HTTP."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.events.field_columns import header_columns
from armwise.files.events.identity import KnownEvents, Stored, with_keys
from armwise.files.events.mapping import EventMapping
from armwise.files.events.orders import Orders
from armwise.files.events.parts import Part, first_of_each_pair, read_part
from armwise.files.events.trackers import HEADERLESS
from armwise.files.names import fold, named
from armwise.files.parallel import in_parallel
from armwise.files.problems import EmptyFileError, Problems
from armwise.files.tables.sources import Source, name_of, read_parts
from armwise.model.columns import by_day, with_columns

# Rows wait until they come to this, and three times as long if they are of many types and days,
# so that a table in no order still makes few files.
_WAITING_BYTES = 48 << 20
_MANY_DAYS = 100
# The `file` of events that were put together from several rows.
_SEVERAL = -1


class Day(NamedTuple):
    """Some events of one type and day, in EVENT_SCHEMA."""

    type: str
    day: date
    events: pa.Table


def read_events(
    sources: Iterable[Source],
    problems: Problems,
    mapping: EventMapping | None = None,
    *,
    latest: datetime | None = None,
    stored: Stored | None = None,
) -> Iterator[Day]:
    """The events of files and data frames, less those that are `stored` already.

    Bad rows, such as one whose `time` is after `latest`, are left out and go to `problems`. An
    event with no `received` gets its `time`.
    """
    known: dict[tuple[str, date], KnownEvents] = {}
    locks: dict[tuple[str, date], Lock] = {}

    def new(day: Day) -> tuple[int, Day]:
        key, events = (day.type, day.day), day.events
        # A report picks among the copies of an id itself, by when they were received.
        if stored or "id" not in events.column_names or events["id"].null_count:
            with locks.setdefault(key, Lock()):
                if key not in known:
                    known[key] = KnownEvents(stored(*key) if stored else ())
                events = known[key].new(events)
        return len(day.events), day._replace(events=_completed(day.type, events))

    typed = _typed_events(sources, problems, mapping or EventMapping(), latest)
    keyed = in_parallel(lambda of: (of[0], with_keys(of[1])), (of for of in typed if len(of[1])))
    for rows, day in in_parallel(new, _days(keyed)):
        problems.known += rows - len(day.events)
        if len(day.events):
            yield day


def _typed_events(
    sources: Iterable[Source], problems: Problems, mapping: EventMapping, latest: datetime | None
) -> Iterator[tuple[str, pa.Table]]:
    sign_ins, refunds = [], []
    with tempfile.TemporaryDirectory(prefix="armwise-") as folder:
        orders = Orders(Path(folder), mapping.order_value)
        for file, source in enumerate(sources):
            for part in _parts(source, problems, mapping, latest):
                sign_ins += [] if part.sign_ins is None else [part.sign_ins]
                for kind, rows in part.events.items():
                    events = _from_file(rows, file)
                    if kind == "conversion" and not part.is_export:
                        orders.add(events, is_flat=part.is_flat)
                    elif kind == "refund" and part.is_flat and not part.is_export:
                        refunds.append(events)
                    else:
                        yield kind, events
        _require_named_columns(mapping, problems)
        yield from (("conversion", events) for events in orders.whole(problems))
    if refunds:
        yield "refund", orders.refunds(pa.concat_tables(refunds, promote_options="default"))
    if sign_ins:
        yield "identify", _from_file(first_of_each_pair(pa.concat_tables(sign_ins)), _SEVERAL)


def _require_named_columns(mapping: EventMapping, problems: Problems) -> None:
    """Only at the end, as one of several tables may lack a column, and so may a part of JSON."""
    found = {(field, fold(column)) for field, column in problems.columns}
    for field, column in mapping.columns.items():
        if column and (field, fold(column)) not in found and problems.read:
            raise InputError(f"there is no column {named(column)} to take `{field}` from")


def _parts(
    source: Source, problems: Problems, mapping: EventMapping, latest: datetime | None
) -> Iterator[Part]:
    found = Problems()
    try:
        tables = read_parts(source, header_columns(mapping), headerless=HEADERLESS)
        for part in in_parallel(partial(read_part, mapping=mapping, latest=latest), tables):
            found.include(part.problems)
            yield part
    except EmptyFileError:
        pass
    if not (found.count or found.read or found.skipped):
        found.note(f"{name_of(source)} is empty")
    if not mapping.skip_bad:
        found.refusal = found.why_too_many(name_of(source))
    problems.include(found)


def _from_file(events: pa.Table, file: int) -> pa.Table:
    return events.append_column("file", pa.array(np.full(len(events), file, np.int32)))


def _days(typed: Iterable[tuple[str, pa.Table]]) -> Iterator[Day]:
    waiting: dict[str, list[pa.Table]] = defaultdict(list)

    def flush() -> Iterator[Day]:
        for kind in list(waiting):
            days = by_day(pa.concat_tables(waiting.pop(kind), promote_options="default"))
            yield from (Day(kind, *day) for day in days)

    size, most = 0, _WAITING_BYTES
    for kind, table in typed:
        waiting[kind].append(table)
        size += table.nbytes
        if size >= most:
            days = 0
            for day in flush():
                days += 1
                yield day
            size, most = 0, _WAITING_BYTES * (3 if days > _MANY_DAYS else 1)
    yield from flush()


def _completed(kind: str, events: pa.Table) -> pa.Table:
    columns = dict(zip(events.column_names, events.columns, strict=True))
    times = [columns[name] for name in ("received", "time") if name in columns]
    given = {"type": pa.repeat(kind, len(events)), "received": pc.coalesce(*times)}
    return with_columns(pa.table(columns | given))
