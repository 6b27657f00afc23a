"""Tables that were not made for Armwise."""

import json

import duckdb
import pytest

from armwise.errors import InputError
from armwise.files.problems import Problems
from tests.files.reading import fields, json_lines

AT, MICROS = "2026-03-02T10:00:00Z", 1772445600000000


def brief(events):
    left_out = ("id", "time", "received", "goal")
    return [{name: e[name] for name in e if name not in left_out} for e in events]


def test_a_shops_views_carts_and_purchases_come_in(save):
    header = "event_time,event_type,product_id,category_code,brand,price,user_id,user_session\n"
    rows = (
        f"2026-03-02 10:00:00 UTC,{name},p,toys,b,9.5,u,s\n"
        for name in ("view", "cart", "purchase")
    )
    events = fields(save(header + "".join(rows)))
    assert {event["time"] for event in events} == {AT}
    line = {"item": "p", "price": 9.5, "quantity": 1, "category": "toys"}
    assert sorted(brief(events), key=lambda event: event.get("name", "")) == [
        {"type": "conversion", "user": "u", "value": 9.5, "lines": [line]},
        {"type": "action", "user": "u", "name": "cart", "item": "p"},
        {"type": "action", "user": "u", "name": "view", "item": "p"},
    ]


def test_names_without_spacing_and_times_in_milliseconds(save):
    text = "timestamp,visitorid,event,itemid,transactionid\n1772445600000,7,transaction,3,11\n"
    [event] = fields(save(text))
    assert (event["type"], event["user"], event["time"], event["order"]) == (
        "conversion",
        "7",
        AT,
        "11",
    )


def test_columns_and_types_can_be_named_and_skipped(save):
    names = ("Tapped", "joined", "ping", "ping", "other", "purchase")
    text = "Export of today\nwho,what,when,thing,user\n" + "".join(
        f"u,{n},{AT},i,x\n" for n in names
    )
    problems = Problems()
    events = fields(
        save(text),
        problems=problems,
        columns={"user": "WHO", "type": "what", "time": "when", "item": "thing"},
        events={"tapped": "click", "joined": "conversion:signup", "ping": "skip", "*": "visit"},
    )
    assert {event["user"] for event in events} == {"u"}
    kinds = sorted((event["type"], event.get("goal", "")) for event in events)
    assert kinds == [
        ("click", ""),
        ("conversion", "purchase"),
        ("conversion", "signup"),
        ("visit", ""),
    ]
    assert problems.skipped == {"of type 'ping'": 2}


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ({}, "no column `type` .* --type purchase"),
        ({"type": "purchse"}, r"did you mean `purchase`"),
        ({"type": "visit", "columns": {"usr": "a"}}, r"'usr' is no field .*`user`"),
        ({"type": "visit", "columns": {"user": "buyer"}}, "no column `buyer`"),
        ({"type": "purchase", "columns": {"value": "paid"}}, "no column `paid` to take `value`"),
        ({"from": "ga4"}, "no export of ga4: it lacks `event_name`"),
        ({"colums": {}}, "did you mean `columns`"),
    ],
)
def test_a_mapping_that_does_not_fit_says_why(save, mapping, message):
    with pytest.raises(InputError, match=message):
        fields(save(f"user,time,total\nu,{AT},5\n"), **mapping)


@pytest.mark.parametrize("absent", ["", "NULL", "\\N"])
def test_a_cookie_id_stands_for_its_user_and_is_linked_at_sign_in(save, absent):
    rows = [(absent, "09"), ("ann", "11"), ("ann", "10")]
    text = "".join(f"page,{user},c1,2026-03-02T{hour}:00:00Z\n" for user, hour in rows)
    link, *visits = fields(save(f"event,user_id,anonymous_id,timestamp\n{text}"))
    assert (link["user"], link["alias"], link["time"]) == ("ann", "c1", AT)
    assert [visit["user"] for visit in visits] == ["ann", "ann", "c1"]


def test_a_log_keeps_its_own_form_beside_a_table_of_orders(save):
    log = save(f"type,user,time,experiment,arm\nexposure,u,{AT},e,a\n", "log.csv")
    orders = save(f"buyer,time,type,total\nu,{AT},online,5\n")
    events = fields(log, orders, type="purchase", columns={"user": "buyer"})
    assert [(e["type"], e["user"]) for e in events] == [("conversion", "u"), ("exposure", "u")]


def test_a_nested_value_can_be_named(save):
    path = save(
        json_lines([{"event": "order", "who": {"id": 7}, "ts": AT, "more": {"a": {"sum": 5}}}])
    )
    [event] = fields(path, columns={"user": "who.id", "value": "more.a.sum"})
    assert (event["user"], event["value"]) == ("7", 5)


def ga4(name, user=None, items=(), ecommerce=None, **parameters):
    """A row as BigQuery writes it to JSON, with whole numbers as text."""
    kinds = {str: "string_value", int: "int_value", float: "double_value"}
    return {
        "event_date": "20260302",
        "event_timestamp": str(MICROS),
        "event_name": name,
        "event_params": [
            {"key": key, "value": {kinds[type(v)]: str(v) if type(v) is int else v}}
            for key, v in {"ga_session_id": 1, **parameters}.items()
        ],
        "user_pseudo_id": "123.456",
        "device": {"category": "mobile"},
        "ecommerce": ecommerce or {"transaction_id": "(not set)"},
        "items": list(items),
    } | ({"user_id": user} if user else {})


SHOE = {"item_id": "shoe", "item_category": "(not set)", "price": 30.0, "quantity": "2"}
GA4 = [
    ga4("page_view"),
    ga4("experiment_viewed", experiment_id="feed", variation_id=1),
    ga4("view_item_list", items=[SHOE, SHOE | {"item_id": "hat"}], list_ref="r1"),
    ga4("select_item", items=[SHOE], request="r1"),
    ga4("click", link_domain="example.com"),
    ga4(
        "purchase",
        "ann",
        [SHOE],
        {"transaction_id": "T1", "purchase_revenue": 55.0},
        currency="EUR",
    ),
    ga4("refund", "ann", [], {"transaction_id": "T1", "refund_value": 5.0}),
]


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_ga4s_export_is_known_by_its_columns(save, form):
    path = save(json_lines(GA4), "events.jsonl")
    if form == "parquet":
        duckdb.sql(f"COPY (FROM '{path}') TO 'events.parquet'")
    events = fields(f"events.{form}")
    cookie = {"user": "123.456"}
    assert {event["time"] for event in events} == {AT}
    assert sorted(brief(events), key=lambda event: (event["type"], event.get("name"))) == [
        cookie | {"type": "action", "name": "outbound_click"},
        cookie | {"type": "action", "name": "view_item_list"},
        cookie | {"type": "click", "item": "shoe", "request": "r1"},
        {"type": "conversion", "user": "ann", "order": "T1", "value": 55, "currency": "EUR"}
        | {"lines": [{"item": "shoe", "price": 30, "quantity": 2}]},
        cookie | {"type": "exposure", "experiment": "feed", "arm": "1"},
        {"type": "identify", "user": "ann", "alias": "123.456"},
        {"type": "refund", "user": "ann", "order": "T1", "value": 5},
        cookie | {"type": "visit"},
    ]


def test_a_parameter_of_ga4_can_be_named_as_a_column(save):
    mapping = {"columns": {"request": "list_ref"}, "events": {"view_item_list": "impression"}}
    [shown] = fields(save(json_lines(GA4[2:3])), **mapping)
    assert (shown["request"], shown["items"]) == ("r1", ["shoe", "hat"])


SHOP = "com.snowplowanalytics.snowplow.ecommerce"
PRODUCT = {"id": "shoe", "category": "shoes", "price": 30, "currency": "EUR", "quantity": 2}
SALE = {"transaction_id": "T2", "revenue": 55, "currency": "EUR", "payment_method": "card"}
# Places in the enriched event, counted from 0.
PLACES = {"collector_tstamp": 3, "event": 5, "event_id": 6, "user_id": 12, "domain_userid": 15}
PLACES |= {"page_title": 30, "contexts": 52, "se_category": 53, "se_action": 54, "se_value": 57}
PLACES |= {"unstruct_event": 58, "tr_orderid": 59, "tr_total": 61, "ti_orderid": 67, "ti_sku": 68}
PLACES |= {"ti_price": 71, "ti_quantity": 72, "tr_currency": 108, "derived_tstamp": 124}
PLACES |= {"event_name": 126}


def shop_event(action, in_warehouse, **entities):
    row = {"event": "unstruct", "event_name": "snowplow_ecommerce_action"}
    if in_warehouse:
        vendor = SHOP.replace(".", "_")
        row[f"unstruct_event_{vendor}_snowplow_ecommerce_action_1"] = {"type": action}
        return row | {f"contexts_{vendor}_{name}_1": [data] for name, data in entities.items()}
    contexts = [
        {"schema": f"iglu:{SHOP}/{n}/jsonschema/1-0-0", "data": d} for n, d in entities.items()
    ]
    return row | {
        "unstruct_event": json.dumps({"data": {"data": {"type": action}}}),
        "contexts": json.dumps({"data": contexts}),
    }


@pytest.mark.parametrize("in_warehouse", [False, True])
def test_snowplows_events_are_known_with_or_without_a_header(save, in_warehouse):
    line = {"event": "transaction_item", "ti_orderid": "T1", "ti_quantity": 1}
    rows = [
        {"event": "page_view", "page_title": '"Quoted" shoes, for sale'},
        {"event": "struct", "se_category": "video", "se_action": "play", "se_value": 3},
        {"event": "transaction", "tr_orderid": "T1", "tr_total": 25, "tr_currency": "EUR"},
        line | {"ti_sku": "a", "ti_price": 10},
        line | {"ti_sku": "b", "ti_price": 10},
        shop_event("list_click", in_warehouse, product=PRODUCT),
        shop_event("transaction", in_warehouse, product=PRODUCT, transaction=SALE),
    ]
    times = {
        "collector_tstamp": "2026-03-02 10:00:07.000",
        "derived_tstamp": "2026-03-02 10:00:00.000",
    }
    rows = [row | times | {"event_id": f"e{n}", "domain_userid": "c"} for n, row in enumerate(rows)]
    text = json_lines(rows)
    if not in_warehouse:
        placed = [{PLACES[name]: str(cell) for name, cell in row.items()} for row in rows]
        text = "".join("\t".join(row.get(n, "") for n in range(131)) + "\n" for row in placed)
    events = fields(save(text))
    assert {(event["user"], event["time"]) for event in events} == {("c", AT)}
    found = [
        (
            *(e["type"], e.get("name") or e.get("order"), e.get("value"), e.get("currency")),
            *(part["item"] for part in e.get("lines", [e] if "item" in e else [])),
        )
        for e in events
    ]
    assert found == [
        ("action", "video/play", 3, None),
        ("click", None, None, None, "shoe"),
        ("conversion", "T1", 25, "EUR", "a", "b"),
        ("conversion", "T2", 55, "EUR", "shoe"),
        ("visit", None, None, None),
    ]
