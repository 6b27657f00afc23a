"""Rows of purchases, as shops export them."""

from collections import Counter
from random import Random

import pytest

from armwise.errors import InputError
from armwise.files.events import orders
from armwise.files.problems import Problems
from tests.files.reading import fields, json_lines

AT, NEXT_DAY = "2026-03-02T10:00:00Z", "2026-03-03T10:00:00Z"


def table(header, *rows):
    return "".join(f"{row}\n" for row in (header, *rows))


def worth(*sources, **mapping):
    events = fields(*sources, type="purchase", **mapping)
    return sorted((event.get("order", ""), event.get("value")) for event in events)


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([10, 20, 30], 60),
        ([10, 10], 10),
        ([10, 20, 30, 10, 20, 30], 60),
        ([10, 10, 30], 50),
        ([60, "", ""], 60),
        ([0.1, 0.2], 0.3),
    ],
)
def test_rows_of_one_order_are_its_lines_and_a_resent_order_counts_once(save, values, total):
    path = save(table("user,time,order_id,revenue", *(f"u,{AT},o,{value}" for value in values)))
    assert worth(path) == [("o", total)]


def test_lines_keep_their_items_and_are_priced_by_quantity(save):
    header = "InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID"
    rows = [f"1,a,2,{AT},2.5,u", f"1,b,1,{AT},2.5,u", f"2,a,3,{AT},2.5,u", f"3,a,1,{AT},9,"]
    problems = Problems()
    events = fields(save(table(header, *rows)), type="purchase", problems=problems)
    assert {e["order"]: (e["value"], e["lines"]) for e in events} == {
        "1": (
            7.5,
            [
                {"item": "a", "price": 2.5, "quantity": 2},
                {"item": "b", "price": 2.5, "quantity": 1},
            ],
        ),
        "2": (7.5, [{"item": "a", "price": 2.5, "quantity": 3}]),
    }
    assert (problems.count, problems.skipped) == (0, {"with no user": 1})


def test_a_total_that_each_line_repeats_counts_once(save):
    rows = [f"u{n},{AT},o{n},{item},{50 + n}" for n in range(5) for item in "ab"]
    assert worth(save(table("user,time,order,sku,total", *rows))) == [
        (f"o{n}", 50 + n) for n in range(5)
    ]


def test_equal_values_that_could_be_either_are_never_guessed(save):
    path = save(table("user,time,order,sku,amount", f"u,{AT},o,a,30", f"u,{AT},o,b,30"))
    with pytest.raises(InputError, match=r"order 'o' .* --order-value line"):
        worth(path)
    assert worth(path, order_value="line") == [("o", 60)]
    assert worth(path, order_value="total") == [("o", 30)]


def test_an_order_changed_on_a_later_day_is_not_added_to_itself(save):
    path = save(table("user,time,order,total", f"u,{AT},o,100", f"u,{NEXT_DAY},o,80"))
    assert worth(path) == [("o", 100)]


def test_the_id_of_a_table_of_orders_is_the_orders(save):
    path = save(table("id,customer_id,created_at,total", f"7,u,{AT},10", f"7,u,{AT},20"))
    assert worth(path) == [("7", 30)]


@pytest.mark.parametrize("id", ["(not set)", "0", "-", "unknown", "guest-checkout"])
def test_an_id_that_many_users_share_is_no_orders(save, id):
    rows = [
        f"u{user},2026-03-0{day}T10:00:00Z,{id},{9 + day}" for user in range(3) for day in (1, 2, 3)
    ]
    values = [value for _, value in worth(save(table("user,time,order,value", *rows)))]
    assert Counter(values) == {10: 3, 11: 3, 12: 3}


def test_orders_that_are_numbered_for_each_user_keep_their_numbers(save):
    rows = [f"u{user},2026-03-0{n}T10:00:00Z,{n},5" for user in range(4) for n in (1, 2)]
    assert (
        worth(save(table("user,time,order_number,value", *rows))) == [("1", 5)] * 4 + [("2", 5)] * 4
    )


def test_whole_events_in_json_are_not_lines(save):
    sale = {"type": "conversion", "user": "u", "time": AT, "order": "o"}
    events = fields(save(json_lines([sale | {"value": 10}, sale | {"value": 12}])))
    assert sorted(event["value"] for event in events) == [10]


@pytest.mark.parametrize("seed", range(3))
def test_revenue_is_whole_however_lines_are_spread_over_files_that_overlap(save, monkeypatch, seed):
    monkeypatch.setattr(orders, "_ROWS_AT_ONCE", 300)
    random, rows, wanted = Random(seed), [], Counter()
    for order in range(200):
        for item in random.sample(range(50), random.randint(1, 6)):
            cents = random.randint(1, 9999)
            wanted[f"o{order}"] += cents
            rows.append(f"u{order % 40},2026-03-{order % 28 + 1:02},o{order},{item},{cents / 100}")
    random.shuffle(rows)
    parts = (rows[:300], rows[200:500], rows[450:])
    paths = [
        save(table("user,date,order,sku,amount", *part), f"{n}.csv") for n, part in enumerate(parts)
    ]
    assert worth(*paths) == sorted((order, cents / 100) for order, cents in wanted.items())


ORDER = "user,time,order"


@pytest.mark.parametrize(
    ("first", "second", "total"),
    [
        (("total", "70"), ("total", "65"), 65),
        (("sku,qty,price", "a,1,60", "b,1,10"), ("sku,qty,price", "a,1,60", "b,2,10"), 80),
        (("total", "75"), ("sku,amount", "a,60", "b,10"), 75),
        (("amount", "10", "20"), ("amount", "20", "30"), 60),
    ],
)
def test_an_order_in_two_files_is_not_added_to_itself(save, first, second, total):
    paths = [
        save(table(f"{ORDER},{header}", *(f"u,{AT},o,{row}" for row in rows)), f"{n}.csv")
        for n, (header, *rows) in enumerate((first, second))
    ]
    assert worth(*paths) == [("o", total)]


@pytest.mark.parametrize(
    ("header", "rows", "total"),
    [
        ("sku,size,price", ["shirt,S,20", "shirt,M,20"], 40),
        ("sku,size,price", ["shirt,S,20", "shirt,M,20"] * 2, 40),
        ("title,amount", ["red,20", "blue,20", "hat,5"], 45),
        ("sku,unit_price,line_total", ["red,20,18", "blue,20,18"], 36),
        ("sku,unit_price,total", ["red,20,38", "blue,20,38"], 38),
        ("sku,amount", [",70", "a,60", "b,10"], 70),
        ("sku,price,total", ["a,60,75", "b,10,"], 75),
        ("sku,price,total", ["a,60,60", "b,5,5", "c,10,"], 75),
        ("sku,amount", ["a,60", "b,5", "c,"], None),
        ("sku,price", ["a,60", "b,"], None),
        ("sku,amount", [",5", "a,60", "b,10"], 75),
    ],
)
def test_other_columns_tell_lines_from_copies_and_totals(save, header, rows, total):
    path = save(table(f"{ORDER},{header}", *(f"u,{AT},o,{row}" for row in rows)))
    assert worth(path) == [("o", total)]


def test_a_refunds_lines_repeat_its_total_where_an_orders_do(save):
    rows = [
        f"{kind},u,{AT},o,{item},{v}"
        for kind, v in (("purchase", 200), ("refund", 70))
        for item in "ab"
    ]
    events = fields(save(table(f"type,{ORDER},sku,total", *rows)), order_value="total")
    assert [(e["type"], e["value"]) for e in events] == [("conversion", 200), ("refund", 70)]


def test_a_refund_may_have_a_price_and_a_quantity(save):
    [event] = fields(save(table(f"{ORDER},price,qty", f"u,{AT},o,5,3")), type="refund")
    assert event["value"] == 15


def test_an_order_with_only_a_day_comes_after_that_days_exposure(save):
    for cell, time in (("2026-03-02", "23:59:59"), ("2026-03-02 00:00", "00:00:00")):
        [event] = fields(save(table("user,date,total", f"u,{cell},5")), type="purchase")
        assert event["time"] == f"2026-03-02T{time}Z"


def test_guests_are_skipped_however_a_dump_writes_them(save):
    problems = Problems()
    rows = [f"{user},{AT},5" for user in ("u", "", "NULL", "\\N", "NA")]
    assert (
        len(fields(save(table("user,time,total", *rows)), type="purchase", problems=problems)) == 1
    )
    assert (problems.count, problems.skipped) == (0, {"with no user": 4})


def test_an_amount_beside_a_total_may_be_a_quantity(save):
    with pytest.raises(InputError, match="both `amount` and `total`"):
        worth(save(table("user,time,amount,total", f"u,{AT},2,60")))
