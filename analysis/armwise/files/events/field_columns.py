"""Which of a table's columns holds each field of an event."""

from collections.abc import Collection

from armwise.errors import InputError
from armwise.files.events.mapping import FIELDS, OBJECT_FIELDS, EventMapping
from armwise.files.names import closest, fold, listed, named
from armwise.files.problems import Problems
from armwise.files.tables import ITEM, TIME, USER, Column, Table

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
        Column(
            *("value", "revenue", "amount", "line_total", "total", "order_total", "order_value"),
            *("total_price", "total_amount", "grand_total", "purchase_revenue"),
        ),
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


def field_columns(table: Table, mapping: EventMapping, problems: Problems) -> dict[str, str]:
    """Field -> the column that holds it. `anchor.item` is a part of the field `anchor`."""
    found = {field: table.find(name) for field, name in mapping.columns.items() if name}
    columns = {field: name for field, name in found.items() if name}
    settled = mapping.columns.keys() | ({"type"} if mapping.type else set())
    taken = set(columns.values())
    for field, column in _COLUMNS.items():
        if field not in settled and (name := table.find(column)) and name not in taken:
            columns[field] = name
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
