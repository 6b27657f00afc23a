"""The gain in revenue for 30 days at full traffic."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
import pytest

from armwise.reporting.api import experiment_of
from armwise.reporting.steady_days import end_of_entries, short_of_orders
from armwise.results.worth import Worth
from armwise.verdict import Rules
from armwise.verdict.observations import EntryDay
from armwise.verdict.schedule import Calendar
from benchmarks.worth import SHOPS, Shop
from tests.incremental.world import World
from tests.render.views import every_view
from tests.support.logs import at, event, experiment, exposure, purchase, report_of

# One look, so that a report is quick.
WEEK = {"days": 7, "window_days": 1}
SHIPPED = {"stop": at(10), "shipped": "b"}


def steady(currency=lambda number: "EUR", value=lambda number: 10):
    """Each day 100 users enter each arm and order at once: 20 in a, and 40 in b."""
    events = []
    for number in range(2000):
        user, arm, day = f"u{number}", "ab"[number % 2], (number + 0.5) / 200
        events.append(exposure(user, arm, day))
        if number // 2 % 5 < (1 if arm == "a" else 2):
            money = {"value": value(number), "currency": currency(number), "order": user}
            events.append(purchase(user, day, **money))
    return events


def worth_of(events, day=12, **fields):
    return report_of(events, day, **{"plan": WEEK} | fields).worth


@pytest.fixture(scope="module")
def plain():
    return worth_of(steady())["b"].gain


def test_a_hand_worked_shop(plain):
    # Both arms took 600 a day. With the control alone, that would have been 600 ÷ (1 + lift ÷ 2).
    assert 0.85 < plain.lift < 1
    assert plain.baseline == pytest.approx(30 * 600 / (1 + plain.lift / 2))
    assert plain.revenue == pytest.approx(plain.baseline * plain.lift)
    assert plain.revenue_ci[0] < 30 * 400 < plain.revenue_ci[1]
    assert (plain.start, plain.end, plain.caveats) == (at(3), at(10), [])


def test_full_traffic_is_the_whole_layer_but_only_the_targeted(plain):
    part = {"traffic": 0.5, "layer": {"name": "home", "range": [0.1, 0.5]}}
    gain = worth_of(steady(), **part, targeting={"country": "DE"})["b"].gain
    assert gain.revenue == pytest.approx(5 * plain.revenue)
    assert (gain.traffic, gain.targeted) == (0.2, True)


def test_it_stays_once_nobody_enters_any_more(plain):
    assert worth_of(steady(), 40)["b"].gain.baseline == pytest.approx(plain.baseline, rel=0.02)


def test_on_revenue_it_has_the_verdicts_own_forecast():
    made = report_of(steady(), 12, plan=WEEK | {"primary": "revenue"})
    assert made.worth["b"].gain.lift == made.decision.forecast["b"].lift


def test_a_barcode_for_a_price_hardly_moves_it(plain):
    gain = worth_of(steady(value=lambda number: 4e12 if number == 1001 else 10))["b"].gain
    assert gain.revenue == pytest.approx(plain.revenue, rel=0.02)


def test_orders_with_no_amount_count_as_average_ones(plain):
    gain = worth_of(steady(value=lambda number: None if number // 10 % 4 else 10))["b"].gain
    assert gain.revenue == pytest.approx(plain.revenue, rel=0.03)
    assert "have no amount" in gain.caveats[0]


def test_a_currency_with_no_rate_leaves_no_figure():
    [worth] = worth_of(steady(lambda number: "EUR" if number // 10 % 4 else "USD")).values()
    assert worth.gain is None
    assert "plan.rates" in worth.reason


def test_refunds_to_come_are_taken_off_as_in_the_shops_past(plain):
    past = [purchase(f"old{n}", -50, 10, order=f"old{n}") for n in range(100)]
    past += [event("refund", f"old{n}", -30, order=f"old{n}", value=10) for n in range(40)]
    gain = worth_of(steady() + past)["b"].gain
    assert gain.revenue == pytest.approx(0.6 * plain.revenue)
    assert "40%" in gain.caveats[0]


def test_without_values_the_chance_still_shows_with_what_to_send():
    made = report_of(steady(value=lambda _: None), 12, plan=WEEK)
    for view in every_view(made):
        assert "over 99%" in view
        assert "To see what it is worth in money, send" in view


def test_there_is_no_figure_before_a_verdict_or_on_a_wrong_split():
    assert worth_of(steady(), 6) == {}
    invalid = worth_of(steady(), arms=("a", {"name": "b", "weight": 3}), **SHIPPED)["b"]
    assert (invalid.gain, invalid.shipped) == (None, at(10))


def test_a_ship_counts_until_it_is_taken_back(plain):
    assert worth_of(steady(), **SHIPPED) == {"b": Worth(gain=plain, shipped=at(10))}
    assert worth_of(steady(), **SHIPPED, unshipped=True) == {"b": Worth(gain=plain)}


def test_a_holdback_gives_what_it_measured_for_those_not_held():
    made = report_of(steady(), 10, design="holdback", placements=["home"], traffic=0.5)
    assert made.worth["b"].gain.revenue == pytest.approx(30 * 200 / 0.5)


def test_a_refresh_gives_the_same_figure_as_a_report_from_scratch(tmp_path):
    world, defined = World(tmp_path), experiment_of(experiment(plan=WEEK))
    world.write(steady())
    world.refresh([defined], at(12))
    world.write([purchase("u1", 9, 25, received=12.1, currency="EUR")])
    [refreshed] = world.refresh([defined], at(12.2))
    assert refreshed["worth"]["b"]["gain"]
    assert refreshed == world.from_scratch(defined, at(12.2))


TURBULENT = Shop(
    visitors_a_day=2000, regulars=6000, traffic=((0, 0.8), (9, 0.3)), arms="abc", drop=5
)
PAUSED = Shop(regulars=6000, paused=(15, 18))


@pytest.mark.parametrize("shop", [SHOPS["Both, ramped from 5% to 20%"], TURBULENT, PAUSED])
def test_it_finds_a_shops_true_gain(shop):
    gain = shop.report(shop.events(0.2, np.random.default_rng(1)), plan={"days": 7}).worth["b"].gain
    assert gain.baseline == pytest.approx(shop.baseline, rel=0.08)
    assert gain.revenue_ci[0] < 0.2 * shop.baseline < gain.revenue_ci[1]


def test_days_on_which_orders_were_lost_are_left_out():
    shop = replace(SHOPS["One-time visitors"], days=30)
    entries, orders = shop.events(0.3, np.random.default_rng(0))
    kept = (pc.field("time") < at(20)) | (pc.field("time") >= at(24))
    gain = shop.report([entries, orders.filter(kept)], plan={"days": 7}).worth["b"].gain
    assert gain.baseline == pytest.approx(shop.baseline, rel=0.04)
    assert "next to no" in gain.caveats[0]


def test_a_mailing_is_not_passed_off_as_a_steady_pace():
    events = [row | dict.fromkeys(("time", "received"), at(0.5)) for row in steady()]
    assert worth_of(events, 18)["b"].gain is None
    assert "one-off" in worth_of(events, 5, plan={"days": 1, "window_days": 1})["b"].gain.caveats[0]


def test_stragglers_move_neither_the_figure_nor_a_mailings_caveat(plain):
    late = worth_of([*steady(), exposure("late", "a", 30)], 40)["b"].gain
    assert (late.baseline, late.end) == (pytest.approx(plain.baseline, rel=0.02), at(10))
    defined = experiment_of(experiment(start=at(0)))
    calendar = calendar_of(defined, 40)
    mailing = [EntryDay(at(day).date(), 3 if day else 6000) for day in range(11)]
    assert end_of_entries(calendar, mailing) is None
    orders = {at(day).date(): count for day, count in enumerate([600, 600, *[1] * 8])}
    assert short_of_orders(defined, calendar, orders, at_once=True) == []


def test_regulars_lost_orders_are_left_out_though_their_windows_had_closed():
    shop = Shop(regulars=4000, visits_a_day=0.25, days=36)
    entries, orders = shop.events(0.3, np.random.default_rng(0))
    kept = orders.filter(pc.field("time") < at(21.5))
    gain = shop.report([entries, kept], plan={"days": 7, "window_days": 2}).worth["b"].gain
    # What both arms took, as the lift on so few users is far from the true one.
    assert gain.baseline * (1 + gain.lift / 2) == pytest.approx(shop.baseline * 1.15, rel=0.04)
    assert f"Far fewer orders than usual came on {at(22).date()} to" in gain.caveats[-1]


def calendar_of(defined, day):
    return Calendar(Rules.from_plan(defined), at(day))


def short_days(orders, shop=SHOPS["One-time visitors"]):
    defined = experiment_of(shop.definition(start=at(0)))
    by_day = {at(day).date(): count for day, count in enumerate(orders)}
    return short_of_orders(defined, calendar_of(defined, len(orders)), by_day)


def test_short_days_are_told_from_weekends_sales_and_ramps():
    week = [100] * 5 + [5, 0]
    assert short_days([10, 30, *week[2:], *week, *[400] * 3, *week[3:], *week]) == []
    assert short_days([5] * 14 + [20] + [100] * 13, Shop(traffic=((0, 0.05), (14, 1)))) == []
    assert short_days([100] * 21 + [5] * 7, Shop(traffic=((0, 1), (21, 0.05)))) == []
    assert short_days([*week, 100, 0, 20, *week[3:], *week * 2]) == [(at(8), at(10))]
    assert short_days([100] * 14 + [1] * 28) == [(at(14), at(42))]


@pytest.mark.parametrize("a_day", [0.3, 2, 8])
def test_a_small_shops_empty_days_are_chance(a_day):
    shops = np.random.default_rng(0).poisson(a_day, (40, 35))
    assert not any(map(short_days, shops))
