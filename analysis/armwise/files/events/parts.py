"""One part of a table as checked events."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.events.checking import checked
from armwise.files.events.field_columns import field_columns, fitted
from armwise.files.events.field_values import (
    Values,
    field_values,
    filled_fields,
    is_export,
    without_null_words,
)
from armwise.files.events.mapping import LINE_FIELDS, EventMapping
from armwise.files.events.money_rows import at_end_of_day, other_cells, refund_with_amount
from armwise.files.events.trackers import flattened, tracker_of
from armwise.files.events.type_names import LABELS, Kind, kind_named, parse_kind
from armwise.files.names import named, quoted
from armwise.files.placeholders import is_placeholder
from armwise.files.problems import Problems
from armwise.files.tables import Table
from armwise.files.tables.cells import as_mask, null_where
from armwise.model.columns import EVENT_SCHEMA
from armwise.model.events import fields_of
from armwise.model.values import MISSING_WORDS

# Flat exports repeat these on every row, and they lose nothing where an event has no use for them.
_CONTEXT = ("experiment", "arm", "alias", "order", *LINE_FIELDS)
GUESTS = "with no user"


class Part(NamedTuple):
    """Each type's events, with only the columns that it needs."""

    events: dict[str, pa.Table]
    # Each pair of an account and a cookie id that stood in one row, at its first time.
    sign_ins: pa.Table | None
    # Whether rows may be the lines of an order, and whether Armwise wrote them.
    is_flat: bool
    is_export: bool
    problems: Problems


class _Types(NamedTuple):
    kinds: list[Kind | None]
    # For each row, its place in `kinds`. None stands for rows that are left out.
    places: NDArray[np.int32]

    def spread(self, values: list[str | None]) -> pa.ChunkedArray:
        """A value for each kind, as a dictionary with one for each row."""
        return pa.chunked_array(
            [pa.array(values, pa.string()).dictionary_encode().take(self.places)]
        )

    def rows(self, kind: str) -> NDArray[np.bool_]:
        return np.array([bool(k and k.type == kind) for k in self.kinds])[self.places]


def read_part(table: Table, mapping: EventMapping, latest: datetime | None) -> Part:
    """The events of some rows. One whose `time` is after `latest` is a bad row."""
    problems = Problems(notes=list(table.notes))
    for misfit in table.misfits:
        problems.add(misfit)
    if not len(table):
        return Part({}, None, False, False, problems)
    if tracker := tracker_of(table, mapping):
        table = flattened(table, tracker, mapping)
    table, mapping = fitted(table, mapping)
    columns = field_columns(table, mapping, problems)
    problems.columns |= dict.fromkeys(columns.items())
    faults: list[tuple[int, str, str]] = []
    types = _types(table, columns, mapping, problems, faults)
    if not (table.is_json or is_export(table)):
        names = partial(types.spread, [kind and kind.type for kind in types.kinds])
        table = without_null_words(table, columns, names, problems)
    present = list(dict.fromkeys(kind.type for kind in types.kinds if kind))
    filled = [*filled_fields(table, columns)]
    used = {"alias"}.union(*map(_fields_read, present))
    fields = {name: field_values(table, columns, name, problems) for name in filled if name in used}
    fields, signed_in = _with_cookie_ids(fields, types, len(table))
    # A shop's own tables have guests, who are in no test. In an app's log they are a fault.
    is_guest = is_placeholder(fields["user"].values) if tracker or mapping.type else False
    events = {}
    for kind in present:
        is_kind = types.rows(kind)
        problems.skip(GUESTS, np.count_nonzero(is_kind & is_guest))
        rows = np.flatnonzero(is_kind & np.logical_not(is_guest))
        own = {name: field for name, field in fields.items() if name in _fields_read(kind)}
        own = _labelled(refund_with_amount(own) if kind == "refund" else own, kind, types)
        if kind == "conversion" and "order" in own and not tracker:
            own |= other_cells(table, columns, rows)
        events[kind], found = checked(kind, table, rows, own, latest)
        if mapping.type and kind in ("conversion", "refund"):
            events[kind] = at_end_of_day(events[kind], table, columns["time"], problems)
        faults += [(row, message, kind) for row, message in found]
        problems.read[kind] += len(events[kind])
    for _, message, kind in sorted(faults):
        problems.add(message, kind)
    if not tracker:
        for note in _ignored(table, columns, types, present):
            problems.note(note)
    is_own_json = table.is_json and not tracker and set(table.columns) <= set(EVENT_SCHEMA.names)
    signed_in[[row for row, _, _ in faults]] = False
    sign_ins = _sign_ins(table, np.flatnonzero(signed_in), fields)
    return Part(events, sign_ins, not is_own_json, is_export(table), problems)


def _fields_read(kind: str) -> set[str]:
    more = {"conversion": ("item", *LINE_FIELDS), "refund": ("price", "quantity")}
    return fields_of(kind).union(more.get(kind, ()))


def _types(
    table: Table,
    columns: Mapping[str, str],
    mapping: EventMapping,
    problems: Problems,
    faults: list[tuple[int, str, str]],
) -> _Types:
    if mapping.type:
        return _Types([parse_kind(mapping.type, None)], np.zeros(len(table), np.int32))
    names = pc.fill_null(table.text(columns["type"]), "").combine_chunks().dictionary_encode()
    types = _Types([], np.asarray(names.indices))
    for place, name in enumerate(map(str.strip, names.dictionary.to_pylist())):
        try:
            if not name:
                raise InputError("`type` is missing")
            types.kinds.append(kind_named(name, mapping.events))
            if types.kinds[-1] is None:
                problems.skip(f"of type {quoted(name)}", np.count_nonzero(types.places == place))
            elif types.kinds[-1] == Kind("action", name):
                problems.actions.add(name)
        except InputError as error:
            types.kinds.append(None)
            rows = np.flatnonzero(types.places == place).tolist()
            faults += [(row, f"{table.where(row)}: {error}", name[:40]) for row in rows]
    return types


def _labelled(fields: dict[str, Values], kind: str, types: _Types) -> dict[str, Values]:
    """With the goal or name that the type's name gives."""
    labels = [other and other.label for other in types.kinds]
    if kind not in LABELS or not any(labels):
        return fields
    values, own = types.spread(labels), fields.get(LABELS[kind])
    if own is not None:
        values = pc.coalesce(values.cast(pa.string()), own.values)
    return fields | {LABELS[kind]: Values(values)}


def _with_cookie_ids(
    fields: dict[str, Values], types: _Types, size: int
) -> tuple[dict[str, Values], NDArray[np.bool_]]:
    """The cookie id stands in for a user who has not signed in. Also gives the rows with both."""
    user = fields.get("user") or Values(pa.chunked_array([pa.nulls(size, pa.string())]))
    if "alias" not in fields:
        return fields | {"user": user}, np.zeros(size, bool)
    account, cookie = (
        null_where(pc.is_in(pc.utf8_lower(ids), pa.array(MISSING_WORDS)), ids)
        for ids in (user.values, fields["alias"].values)
    )
    is_identify = types.rows("identify")
    either = pc.if_else(is_identify, user.values, pc.coalesce(account, cookie, user.values))
    has_both = as_mask(pc.not_equal(account, cookie)) & ~is_identify
    return fields | {"user": user._replace(values=either)}, has_both


def _sign_ins(
    table: Table, rows: NDArray[np.intp], fields: Mapping[str, Values]
) -> pa.Table | None:
    if not len(rows) or "time" not in fields:
        return None
    pairs = {name: fields[name] for name in ("user", "alias", "time")}
    return first_of_each_pair(checked("identify", table, rows, pairs, None)[0])


def first_of_each_pair(sign_ins: pa.Table) -> pa.Table:
    """Each account and cookie id once."""
    firsts = sign_ins.group_by(["user", "alias"], use_threads=False).aggregate([("time", "min")])
    return firsts.rename_columns({"time_min": "time"})


def _ignored(
    table: Table, columns: Mapping[str, str], types: _Types, present: list[str]
) -> Iterator[str]:
    for path, column in columns.items():
        field = path.partition(".")[0]
        lacking = [kind for kind in present if field not in {"type", *_fields_read(kind)}]
        if lacking and field not in _CONTEXT:
            is_filled = as_mask(table.cells(column).is_valid())
            for kind in (kind for kind in lacking if (is_filled & types.rows(kind)).any()):
                yield f"{table.name}: {named(column)} is ignored on rows of type {kind}"
