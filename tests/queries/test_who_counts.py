"""Who and what counts. Each case is one user, alone in an arm, so one report holds them all."""

import msgspec
import pytest

from tests.support.logs import (
    HOUR,
    KEY,
    MINUTE,
    at,
    click,
    event,
    exposure,
    identify,
    impression,
    means,
    purchase,
    report_of,
    sizes,
)

# Case -> (events of a user `u`, exposed on day 1; what their arm must show).
CASES = {
    "an event sent twice counts once, as first received": (
        lambda u: [purchase(u, 3, 10, id="1"), purchase(u, 2, 99, id="1", received=4)],
        {"revenue": 10},
    ),
    "of two received at once the smaller counts": (
        lambda u: [purchase(u, 3, 99, id="1"), purchase(u, 3, 10, id="1")],
        {"revenue": 10},
    ),
    "an id is an event's only within its type and user": (
        lambda u: [purchase(u, 2, 7, id="1"), click(u, 2, "p", id="1")],
        {"revenue": 7, "clicks_all": 1},
    ),
    "an order under two ids counts once": (
        lambda u: [purchase(u, 2, 10, id="1", order="o"), purchase(u, 3, 10, id="2", order="o")],
        {"revenue": 10},
    ),
    "an order under a cookie and its account counts once": (
        lambda u: [
            *(purchase(u, 2, 10, order="o"), purchase("account", 2, 10, order="o")),
            identify("account", u, 2),
        ],
        {"revenue": 10},
    ),
    "two purchases are one buyer": (
        lambda u: [purchase(u, 2, 10), purchase(u, 3, 5)],
        {"conversion": 1, "revenue": 15},
    ),
    "the window holds its first moment and not its last": (
        lambda u: [purchase(u, 1 - MINUTE, 1), purchase(u, 1, 2), purchase(u, 8, 4)],
        {"revenue": 2},
    ),
    "a conversion may arrive before its exposure": (
        lambda u: [exposure(u, u, 0, received=5), purchase(u, 0.5, 3)],
        {"revenue": 3},
    ),
    "a second exposure does not move the window": (
        lambda u: [exposure(u, u, 8), purchase(u, 9, 10)],
        {"conversion": 0, "retention_w1": 1},
    ),
    "an exposure before the start does not open it": (
        lambda u: [exposure(u, u, -1), purchase(u, 0.5, 1), purchase(u, 7, 2)],
        {"revenue": 2},
    ),
    "each goal counts for itself": (
        lambda u: [purchase(u, 2, 50, goal="Signup")],
        {"conversion": 0, "conversion:signup": 1, "revenue": 0},
    ),
    "a refund counts exactly when its order does": (
        lambda u: [
            *(purchase(u, 0, 50, order="early"), event("refund", u, 2, order="early", value=50)),
            *(purchase(u, 2, 10, order="o"), event("refund", u, 29, order="o", value=3)),
            event("refund", u, 31, order="o", value=7),
        ],
        {"revenue": 7},
    ),
    "refunds take back no more than their order": (
        lambda u: [
            *(purchase(u, 2, 10, order="o"), purchase(u, 2, 5, order="kept")),
            *(event("refund", u, 3, order="o", value=10, id=id) for id in "12"),
        ],
        {"revenue": 5},
    ),
    "a click from a slow clock counts as of its impression": (
        lambda u: [impression(u, 1, "r", "pq"), click(u, 1 - MINUTE, "p", "r")],
        {"ctr": 0.5, "clicks": 1, "mrr@10": 1},
    ),
    "a click with no request matches the latest earlier slate": (
        lambda u: [
            *(impression(u, 2, "r1", "pq"), impression(u, 3, "r2", "pq")),
            *(click(u, 2.5, "p"), click(u, 3.5, "p"), click(u, 3.6, "p"), click(u, 1.5, "q")),
        ],
        {"ctr": 2 / 4, "clicks": 3, "clicks_all": 4},
    ),
    "a click that names no experiment is its request's": (
        lambda u: [
            *(impression(u, 2, "r1", "p"), impression(u, 2, "r2", "p", experiment="other")),
            *(click(u, 3, "p", "r2"), click(u, 3, "unshown", "r1")),
        ],
        {"ctr": 0, "clicks": 1, "clicks_all": 2},
    ),
    "a click on a slate from before the window is no part of ctr": (
        lambda u: [
            *(impression(u, 0.9, "r1", "pq"), impression(u, 2, "r2", "s")),
            *(click(u, 2, "p", "r1", experiment=KEY), click(u, 2, "q", "r1", experiment=KEY)),
        ],
        {"ctr": 0, "clicks": 2},
    ),
    "times are instants, whatever their offset": (
        lambda u: [
            purchase(u, 0, 1) | {"time": "2026-03-03T00:30:00+01:00"},
            purchase(u, 0, 2) | {"time": "2026-03-02T23:45:00-01:00"},
        ],
        {"revenue": 2},
    ),
    "a chain of aliases is one person": (
        lambda u: [
            *(identify(f"link-{n + 1}", f"link-{n}" if n else u, 2) for n in range(20)),
            purchase("link-20", 3, 5),
        ],
        {"revenue": 5},
    ),
    "ids that claim each other are one person": (
        lambda u: [identify(u, "twin", 2), identify("twin", u, 3), purchase("twin", 3, 5)],
        {"revenue": 5},
    ),
    "an alias stays with the first to claim it": (
        lambda u: [
            *(identify("second", "kiosk", 3), identify(u, "kiosk", 2, received=9)),
            *(purchase("kiosk", 4, 5), purchase("second", 4, 100)),
        ],
        {"revenue": 5},
    ),
    "a user in two arms stays in the first": (
        lambda u: [exposure(u, "empty", 2), purchase(u, 3, 5)],
        {"revenue": 5},
    ),
}


@pytest.fixture(scope="module")
def made():
    events = [e for name, (of, _) in CASES.items() for e in (exposure(name, name, 1), *of(name))]
    events += [
        purchase("stranger", 2, 1000),
        exposure("qa", "empty"),
        exposure("qa's phone", "empty"),
    ]
    events += [identify("qa", "qa's phone", 1)]
    return report_of(events, arms=[*CASES, "empty"], overrides={"qa": "empty"})


@pytest.mark.parametrize("case", CASES)
def test_case(made, case):
    expected = CASES[case][1]
    assert made.arms[case].users == 1
    assert {name: made.metrics[name].arms[case].mean for name in expected} == expected


def test_forced_users_and_strangers_enter_nothing(made):
    assert made.arms["empty"].users == 0
    assert made.checks["two_arms"].count == 1
    assert made.checks["unmatched_conversions"].count == 2


def test_what_cannot_be_computed_is_null_with_a_reason(made):
    for metric in made.metrics.values():
        assert all(value.mean is not None or value.reason for value in metric.arms.values())
        assert all(e.p is None and e.diff_ci is None and e.reason for e in metric.effects.values())
    assert msgspec.json.decode(msgspec.json.encode(made), type=type(made)) == made


def test_events_after_the_stop_move_nothing():
    events = [exposure(f"u{n}", "ab"[n % 2], n / 4) for n in range(12)]
    events += [purchase(f"u{n}", 3.5, n) for n in range(7)]
    after = [exposure("new", "a", 4), purchase("u9", 4, 99), event("survey", "u1", 4.5, value=1)]
    made = report_of(events, stop=at(4))
    assert report_of(events + after, stop=at(4)) == made
    assert made.open_windows == 12


def test_a_pause_leaves_nobody_out():
    events = [exposure(f"{arm}{day}", arm, day) for arm in "ab" for day in (0, 3, 4, 9, 12)]
    pauses = [{"start": at(1), "end": at(1 + HOUR)}, {"start": at(10), "end": at(12)}]
    made = report_of(events, pauses=pauses)
    assert [sizes(made, name) for name in ("conversion", "retention_w1")] == [[5, 5], [5, 5]]
    assert (made.checks["paused"].count, made.decision.looks[-1].users) == (6, 10)


def test_retention_counts_only_mature_users_and_the_table_all():
    events = [exposure("old", "a", 0), event("visit", "old", 8), exposure("new", "a", 14.5)]
    made = report_of(events, day=15)
    assert (sizes(made, "conversion"), sizes(made, "retention_w1")) == ([2, 0], [1, 0])
    assert means(made, "retention_w1") == [1, None]
    assert [(p.first_day, p.end_day) for p in made.retention_curve] == [(1, 2), (7, 14)]


def orders(*currencies):
    """Each of the first users of arm b orders 10, and has 2 of that refunded."""
    events = [exposure(f"{arm}{n}", arm) for arm in "ab" for n in range(10)]
    for n, currency in enumerate(currencies):
        events.append(purchase(f"b{n}", 1, 10, currency=currency, order=f"o{n}"))
        events.append(event("refund", f"b{n}", 2, order=f"o{n}", value=2))
    return events


@pytest.mark.parametrize(
    ("currencies", "plan", "shown_in", "orders_worth", "left_out"),
    [
        (["eur", "EUR", None], {}, "EUR", [1, 1, 1], None),
        (["EUR", "EUR", "USD"], {}, "EUR", [1, 1], "`USD`"),
        (["EUR", "EUR", "USD"], {"rates": {"usd": 0.5}}, "EUR", [1, 1, 0.5], None),
        (["EUR", "USD", "USD"], {"rates": {"USD": 0.5}}, "USD", [1, 1], "`EUR`"),
        (["EUR", "USD", "USD"], {"rates": {"USD": 0.5, "EUR": 1}}, "USD", [2, 1, 1], None),
        (["USD", "USD"], {"rates": {"USD": 0.5}, "currency": "eur"}, "EUR", [0.5, 0.5], None),
        ([None, None, "JPY"], {"rates": {"JPY": 0.01}}, None, [1, 1, 0.01], None),
    ],
)
def test_money_is_converted_or_left_out_and_named(
    currencies, plan, shown_in, orders_worth, left_out
):
    made = report_of(orders(*currencies), plan=plan)
    assert made.currency == shown_in
    assert means(made, "revenue")[1] == pytest.approx(8 * sum(orders_worth) / 10)
    assert means(made, "order_value")[1] == pytest.approx(8 * sum(orders_worth) / len(orders_worth))
    assert means(made, "conversion")[1] == len(currencies) / 10
    assert (
        left_out in made.checks["currencies"].detail
        if left_out
        else "currencies" not in made.checks
    )


def test_the_main_currency_is_that_of_the_entrants_and_not_of_the_shop():
    strangers = [purchase(f"stranger{n}", 1, 10, currency="EUR") for n in range(9)]
    assert report_of(orders("GBP") + strangers).currency == "GBP"


@pytest.mark.parametrize(("aliases", "users"), [(100, 1), (101, 101)])
def test_an_id_that_claims_over_100_aliases_links_nobody(aliases, users):
    events = [
        e for n in range(aliases) for e in (exposure(f"c{n}", "a"), identify("0", f"c{n}", 1))
    ]
    made = report_of(events, day=2)
    assert (made.arms["a"].users, "shared_ids" in made.checks) == (users, users > 1)


def test_a_shared_id_does_not_keep_a_cookie_from_its_real_account():
    events = [identify("guest", f"c{n}", 0) for n in range(200)]
    events += [exposure("c1", "a"), identify("ann", "c1", 1), purchase("ann", 2, 5)]
    assert means(report_of(events), "revenue")[0] == 5
