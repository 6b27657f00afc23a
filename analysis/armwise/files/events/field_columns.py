"""Which of a table's columns holds each field of an event."""

from collections.abc import Collection
from dataclasses import replace

import msgspec
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.events.field_values import json_text
from armwise.files.events.mapping import FIELDS, OBJECT_FIELDS, EventMapping
from armwise.files.events.type_names import names_a_type
from armwise.files.names import closest, fold, listed, named
from armwise.files.problems import Problems
from armwise.files.sql import select
from armwise.files.tables import ITEM, TIME, USER, Column, Table
from armwise.metrics.quantities import sql_text

_TOTALS = (
    *("line_total", "total", "order_total", "order_value", "total_price", "total_amount"),
    *("grand_total", "purchase_revenue"),
)
_COLUMNS = {name: Column(name) for name in FIELDS} | {
    column.name: column
    for column in (
        Column("type", "event_type", "event", "event_name"),
        USER,
        Column(
            *TIME.names[:-1],
            *("occurred_at", "ordered_at", "order_date", "invoice_date", "created_at"),
            TIME.names[-1],
        ),
        ITEM.also("stock_code"),
        Column("id", "event_id", "message_id"),
        Column("alias", "anonymous_id", "user_pseudo_id", "domain_userid"),
        Column("received", "received_at"),
        Column("experiment", "experiment_key", "experiment_id"),
        Column("arm", "variant", "variation", "variation_id"),
        Column("request", "request_id"),
        Column("items", "item_ids"),
        Column("order", "order_id", "order_number", "transaction_id", "invoice_no", "invoice"),
        Column("currency", "currency_code"),
        Column("value", "revenue", "amount", *_TOTALS),
        Column("price", "unit_price"),
        Column("quantity", "qty"),
        Column("category", "product_category", "category_code"),
    )
}


def header_columns(mapping: EventMapping) -> list[Column]:
    """The columns by which the header is found."""
    usual = _COLUMNS | {"user": USER.also(*_COLUMNS["alias"].names)}
    fields = ["user", "time"] if mapping.type else ["type", "user", "time"]
    return [usual[field].also(mapping.columns.get(field) or field) for field in fields]


def fitted(table: Table, mapping: EventMapping) -> tuple[Table, EventMapping]:
    """The table with the nested values that the mapping names, and the mapping as it applies."""
    for name in mapping.columns.values():
        whole, *path = name.split(".")
        if path and not table.find(name) and (column := table.find(whole)):
            pointer = sql_text("".join(f"/{step}" for step in path))
            rows = pa.table({"cell": json_text(table.cells(column))})
            cells = select(f"TRY(json_extract_string(cell, {pointer}))", rows)[0]
            table = replace(table, arrow=table.arrow.append_column(name, cells), from_whole=None)
    # A log may be given beside a table of orders, and the mapping is not meant for it.
    if mapping.type or mapping.columns:
        types = table.find(_COLUMNS["type"]) if "type" not in mapping.columns else None
        if mapping.type and types and table.settle(types, names_a_type):
            mapping = msgspec.structs.replace(mapping, type=None)
        named_columns = [name for name in mapping.columns.values() if name]
        if types and named_columns and not any(map(table.find, named_columns)):
            mapping = msgspec.structs.replace(mapping, columns={})
    return table, mapping


def field_columns(table: Table, mapping: EventMapping, problems: Problems) -> dict[str, str]:
    """Field -> the column that holds it. `anchor.item` is a part of the field `anchor`."""
    found = {field: table.find(name) for field, name in mapping.columns.items() if name}
    columns = {field: name for field, name in found.items() if name}
    settled = mapping.columns.keys() | ({"type"} if mapping.type else set())
    taken = set(columns.values())
    for field, column in _COLUMNS.items():
        if field not in settled and (name := table.find(column)) and name not in taken:
            columns[field] = name
    # In many tables `amount` is a quantity.
    is_amount = "value" not in settled and fold(columns.get("value", "")) == "amount"
    if is_amount and (total := table.find(Column(*_TOTALS))):
        raise InputError(
            f"{table.name} has both {named(columns['value'])} and {named(total)}: say which "
            "is the value with --column value=NAME"
        )
    # The id of a row of orders is the order's, which its other lines and its refunds name too.
    if mapping.type and "id" in columns and "order" not in {*columns, *settled}:
        columns["order"] = columns["id"]
    unknown = []
    for name in table.columns:
        field, _, part = name.partition(".")
        if part and field.lower() in OBJECT_FIELDS and name not in taken:
            columns[f"{field.lower()}.{part.lower() if field.lower() == 'anchor' else part}"] = name
        elif name and name not in columns.values():
            unknown.append(name)
    _require_essentials(table, mapping, columns)
    # An object of JSON has its own fields, so there a slip may stand beside the right name.
    unfilled = _COLUMNS.keys() - settled - (set() if table.is_json else columns.keys())
    for name in unknown:
        if meant := _misspelt(name, unfilled):
            raise InputError(
                f"{table.name}: the column {named(name)} is no event field but is much like "
                f"`{meant}`: rename it, or say which column is meant with --column {meant}=NAME"
            )
    if unknown:
        problems.note(
            f"{table.name}: columns that are no event field are ignored: {listed(unknown)}"
        )
    return columns


def _require_essentials(table: Table, mapping: EventMapping, columns: Collection[str]) -> None:
    essentials = {
        "type": (
            mapping.type,
            "--column type=NAME, or the type of all rows, as in --type purchase",
        ),
        "user": ("alias" in columns, "--column user=NAME"),
        "time": (False, "--column time=NAME"),
    }
    for field, (is_given_otherwise, advice) in essentials.items():
        if field not in columns and not is_given_otherwise:
            try:
                table.require(mapping.columns.get(field) or _COLUMNS[field])
            except InputError as error:
                raise InputError(f"{error}. Give {advice}") from None
            raise InputError(f"{table.name} has no column left for `{field}`. Give {advice}")


def _misspelt(name: str, fields: Collection[str]) -> str | None:
    """A field that a column was meant to be. `score` and `model_id` are no slips."""
    meant = closest(name, fields, likeness=0.8)
    return None if meant is None or meant.rstrip("s") in fold(name) else meant
