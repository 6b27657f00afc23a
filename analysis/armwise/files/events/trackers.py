"""The exports of GA4 and Snowplow, each flattened by a query under sql/."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.events.field_values import json_text
from armwise.files.events.mapping import EventMapping
from armwise.files.names import listed
from armwise.files.sql import identifier, query, script
from armwise.files.tables import Column, Table
from armwise.metrics.quantities import sql_text


@dataclass(frozen=True)
class Tracker:
    """`marks` are the columns by which its export is known, and `others` those that it may have."""

    name: str
    marks: str
    others: str
    # Columns whose names end in a version of their schema, by what the query calls them.
    versioned: dict[str, str]


_ECOMMERCE = "com_snowplowanalytics_snowplow_ecommerce"
_TRACKERS = (
    Tracker(
        "ga4",
        "event_name event_timestamp event_params",
        "user_id user_pseudo_id ecommerce items",
        {},
    ),
    Tracker(
        "snowplow",
        "event collector_tstamp",
        "event_id event_name user_id domain_userid derived_tstamp contexts unstruct_event "
        "se_category se_action "
        "se_value tr_orderid tr_total tr_currency ti_orderid ti_sku ti_category ti_price "
        "ti_quantity ti_currency",
        {
            "shop_action": f"unstruct_event_{_ECOMMERCE}_snowplow_ecommerce_action",
            **{
                f"shop_{name}": f"contexts_{_ECOMMERCE}_{name}"
                for name in ("product", "transaction", "refund")
            },
        },
    ),
)
# Snowplow's enriched events are 131 cells between tabs, with no header. These are the ones used.
_ENRICHED = {
    **{3: "collector_tstamp", 5: "event", 6: "event_id", 12: "user_id", 15: "domain_userid"},
    **{52: "contexts", 54: "se_action", 57: "se_value", 58: "unstruct_event", 59: "tr_orderid"},
    **{61: "tr_total", 67: "ti_orderid", 68: "ti_sku", 70: "ti_category", 71: "ti_price"},
    **{72: "ti_quantity", 108: "tr_currency", 112: "ti_currency", 124: "derived_tstamp"},
    **{53: "se_category", 126: "event_name"},
}
HEADERLESS = {131: [_ENRICHED.get(place, f"cell_{place + 1}") for place in range(131)]}


def tracker_of(table: Table, mapping: EventMapping) -> Tracker | None:
    """The tracker that the mapping names, or else the one whose columns these are."""
    for tracker in _TRACKERS:
        lacking = [
            name for name in tracker.marks.split() if not Column(name).matches(table.columns)
        ]
        if lacking and tracker.name == mapping.tracker:
            raise InputError(
                f"{table.name} is no export of {tracker.name}: it lacks {listed(lacking)}"
            )
        if not lacking and mapping.tracker in (None, tracker.name):
            return tracker
    return None


def flattened(table: Table, tracker: Tracker, mapping: EventMapping) -> Table:
    """The same rows with a column for each field. A mapping may also name an event's parameter."""
    found = {name: [table.find(name)] for name in f"{tracker.marks} {tracker.others}".split()}
    for name, start in tracker.versioned.items():
        found[name] = [column for column in table.columns if column.lower().startswith(start)]
    texts = {name: _first_filled(table, columns) for name, columns in found.items()}
    kept = {name: table.find(name) for name in mapping.columns.values() if name}
    parameters = "".join(
        f", parameter(given, {sql_text(name)}) AS {identifier(f'#{name}')}"
        for name, column in kept.items()
        if column is None
    )
    flat = query(script(tracker.name).replace("/* parameters */", parameters), pa.table(texts))
    columns = {name: flat[name] for name in flat.column_names if name not in mapping.columns}
    for name, column in kept.items():
        columns[name] = columns.pop(f"#{name}") if column is None else table.cells(column)
    return replace(table, arrow=pa.table(columns), separator=None, from_whole=None)


def _first_filled(table: Table, columns: list[str | None]) -> pa.ChunkedArray:
    texts = [
        json_text(cells)
        if pa.types.is_nested((cells := table.cells(name)).type)
        else table.text(name)
        for name in columns
        if name
    ]
    return pc.coalesce(*texts, pa.chunked_array([pa.nulls(len(table), pa.string())]))
