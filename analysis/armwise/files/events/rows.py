"""A table's rows as the fields of events."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.events.nested import list_separator, parse_list, parse_object
from armwise.files.names import closest, fold, listed, named, quoted
from armwise.files.problems import Problems
from armwise.files.tables import ITEM, TIME, USER, Column, Table
from armwise.files.tables.cells import NULL_WORDS, null_where, rows_where
from armwise.files.tables.table import A_NUMBER, A_TIME
from armwise.model.columns import EVENT_SCHEMA, JSON_COLUMNS, are_our_columns
from armwise.model.events import EVENT_TYPES

Fields = dict[str, Any]

TYPE = Column("type", "event_type", "event", "event_name")
NEEDED = (TYPE, USER, TIME)

_COLUMNS = {name: Column(name) for name in EVENT_SCHEMA.names} | {
    column.name: column
    for column in (
        *NEEDED,
        ITEM,
        Column("id", "event_id"),
        Column("received", "received_at"),
        Column("experiment", "experiment_key", "experiment_id"),
        Column("arm", "variant", "variation"),
        Column("request", "request_id"),
        Column("items", "item_ids"),
        Column("order", "order_id", "order_number", "transaction_id"),
        Column("currency", "currency_code"),
        Column("value", "revenue", "amount"),
    )
}
ID_FIELDS = ("user", "id", "request", "item", "order", "alias")
_OBJECTS = (*JSON_COLUMNS, "anchor")
# Flat exports repeat these on every row, and they lose nothing where an event has no use for them.
_CONTEXT = ("experiment", "arm")
_FIELDS_OF = {name: {"type", *kind.__struct_fields__} for name, kind in EVENT_TYPES.items()}


def table_rows(table: Table, problems: Problems) -> Iterator[Fields | str]:
    """Each row's fields or, for a row with an unreadable cell, a message."""
    columns = _field_columns(table, problems)
    # Our own exports hold ids exactly, whatever they look like.
    is_export = are_our_columns(table.columns)
    if not is_export:
        table = _without_null_words(table, columns, problems)
    types = row_types(table).to_pylist()
    rows: list[Fields] = [{"type": kind} if kind else {} for kind in types]
    faults: dict[int, str] = {}
    for path, column in columns.items():
        filled = rows_where(table.cells(column).is_valid())
        if path == "type" or not len(filled):
            continue
        field, _, part = path.partition(".")
        lacking = {kind for kind, fields in _FIELDS_OF.items() if field not in fields}
        values, unread = _values(table, column, path, is_export, problems)
        ignored = set()
        for row in filled.tolist():
            if types[row] in lacking:
                ignored.add(types[row])
            elif row in unread:
                faults.setdefault(row, unread[row])
            elif not part:
                rows[row][field] = values[row]
            elif isinstance(whole := rows[row].setdefault(field, {}), dict):
                whole[part] = values[row]
        if ignored and field not in _CONTEXT:
            kinds = ", ".join(sorted(ignored))
            problems.note(f"{table.name}: {named(column)} is ignored on rows of type {kinds}")
    return (faults.get(row, fields) for row, fields in enumerate(rows))


def row_types(table: Table) -> pa.ChunkedArray:
    """The type of event that each row names."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(table.text(TYPE)))


def _field_columns(table: Table, problems: Problems) -> dict[str, str]:
    """Field -> the column that holds it. `anchor.item` is a part of the field `anchor`."""
    columns = {field: name for field, column in _COLUMNS.items() if (name := table.find(column))}
    unknown = []
    for name in table.columns:
        field, _, part = name.partition(".")
        if part and field.lower() in _OBJECTS:
            columns[f"{field.lower()}.{part.lower() if field.lower() == 'anchor' else part}"] = name
        elif name and name not in columns.values():
            unknown.append(name)
    for name in unknown:
        if meant := _misspelt(name, _COLUMNS.keys() - columns.keys()):
            raise InputError(
                f"{table.name}: the column {named(name)} is no event field but is much like "
                f"`{meant}`: rename it to that, or remove it"
            )
    if unknown:
        problems.note(
            f"{table.name}: columns that are no event field are ignored: {listed(unknown)}"
        )
    return columns


def _misspelt(name: str, fields: set[str]) -> str | None:
    """A field that a column was meant to be. `score` and `model_id` are no slips."""
    meant = closest(name, fields, likeness=0.8)
    return None if meant is None or meant.rstrip("s") in fold(name) else meant


def _without_null_words(table: Table, columns: dict[str, str], problems: Problems) -> Table:
    """R and databases write NA or NULL for an absent field, yet either may also be an id.

    A word means absent once it stands where the row's type has no such field, or as two events' id.
    """
    texts = {
        path: name
        for path, name in columns.items()
        if path not in ("type", "user") and table.cells(name).type == pa.string()
    }
    words: set[str] = set()
    for path, name in texts.items():
        rows = rows_where(pc.is_in(table.cells(name), pa.array(NULL_WORDS)))
        if len(rows):
            field = path.partition(".")[0]
            repeated = field in ("id", "order", "received") and len(rows) > 1
            lacking = [kind for kind, fields in _FIELDS_OF.items() if field not in fields]
            proof = pc.is_in(row_types(table).take(rows), pa.array(lacking, pa.string()))
            cells = table.cells(name).take(rows)
            words.update(pc.unique(cells if repeated else cells.filter(proof)).to_pylist())
    if not words:
        return table
    problems.note(f"{table.name}: {listed(sorted(words))} is taken as an empty cell")
    arrow = table.arrow
    for name in texts.values():
        cells = null_where(pc.is_in(arrow[name], pa.array(words)), arrow[name])
        arrow = arrow.set_column(table.columns.index(name), name, cells)
    return replace(table, arrow=arrow)


def _values(
    table: Table, column: str, path: str, is_export: bool, problems: Problems
) -> tuple[list[Any], dict[int, str]]:
    """A column as its field's type, with a message for each row that cannot be read so."""
    kind = EVENT_SCHEMA.field(path).type if "." not in path else None
    if path in _OBJECTS or (kind is not None and pa.types.is_list(kind)):
        return _nested(table, column, kind)
    if kind is None and not path.startswith("anchor."):
        return _without_nulls(table.cells(column)), {}
    if kind == pa.float64() or path == "anchor.price":
        values, wanted = table.numbers_or_null(column), A_NUMBER
    elif kind == pa.bool_():
        numbers = table.numbers_or_null(column)
        is_flag = pc.is_in(numbers, pa.array([0.0, 1.0]))
        values, wanted = null_where(pc.invert(is_flag), pc.equal(numbers, 1)), "true or false"
    elif kind is not None and pa.types.is_timestamp(kind):
        (values, assumed_utc), wanted = table.times_or_null(column), A_TIME
        if assumed_utc:
            problems.note(f"{table.name}: times with no offset are taken as UTC")
    else:
        return (table.text(column) if is_export else _text(table, column, path)).to_pylist(), {}
    junk = rows_where(pc.and_(values.is_null(), table.cells(column).is_valid())).tolist()
    if pa.types.is_timestamp(values.type):
        # msgspec reads a time from text far sooner than PyArrow makes a datetime with a zone.
        values = values.cast(pa.timestamp("us")).cast(pa.string())
        values = pc.binary_join_element_wise(values, "Z", "")
    return values.to_pylist(), {row: table.complaint(column, row, wanted) for row in junk}


def _text(table: Table, column: str, path: str) -> pa.ChunkedArray:
    if path in (*ID_FIELDS, "anchor.item"):
        return table.ids(column, blank_ok=True)
    # macOS may store an accent apart from its letter, and an arm must match its definition.
    return pc.utf8_normalize(table.text(column), "NFC")


def _nested(table: Table, column: str, kind: pa.DataType) -> tuple[list[Any], dict[int, str]]:
    of_values = pa.types.is_list(kind) and not pa.types.is_struct(kind.value_type)
    if pa.types.is_nested(table.cells(column).type):
        return _without_nulls(table.cells(column)), {}
    values: list[Any] = table.text(column).to_pylist()
    separator = list_separator(values) if of_values else None
    of_numbers = of_values and kind.value_type == pa.float64()
    unread = {}
    for row, cell in enumerate(values):
        if cell is None:
            continue
        try:
            if of_values:
                values[row] = parse_list(cell, separator, of_numbers=of_numbers)
            else:
                values[row] = parse_object(cell)
        except InputError as error:
            unread[row] = f"{table.where(row)}: {named(column)} {error}: {quoted(cell)}"
    return values, unread


def _without_nulls(cells: pa.ChunkedArray) -> list[Any]:
    """Typed cells as JSON's values. A struct has every key that any row has, so nulls go."""
    kind = cells.type
    if pa.types.is_map(kind):
        return [None if pairs is None else dict(pairs) for pairs in cells.to_pylist()]
    if pa.types.is_struct(kind) or pa.types.is_struct(getattr(kind, "value_type", pa.null())):
        return [_pruned(cell) for cell in cells.to_pylist()]
    return list(cells.to_pylist())


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(part) for key, part in value.items() if part is not None}
    return [_pruned(part) for part in value] if isinstance(value, list) else value
