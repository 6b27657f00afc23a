"""Purchases that come with no amount, from events through the SQL to the verdict."""

import numpy as np
import pyarrow as pa
import pytest

from armwise.reporting.api import report
from tests.acceptance.shops import Shop
from tests.acceptance.test_real_life_logs import REVENUE, held_back
from tests.support.logs import at, event, experiment, exposure, means, purchase, report_of

# A week's entrants, and so a single look.
SHORT = {"days": 7}


def selling(lift, blank, seed=0):
    """`blank` picks the orders that lose their amount, given the shop and the amounts."""
    shop = Shop(20_000, seed, days=7)
    shop.bought, shop.when = shop.some(shop.by_arm(0.1, 0.1 * (1 + lift))), shop.during()
    shop.amounts, shop.orders = shop.values(), np.char.add("order-", shop.cookies)
    shop.lost = blank(shop, shop.amounts)
    value = pa.array(shop.amounts, mask=shop.lost)
    return shop.buy(shop.bought, shop.when, value=value, order=shop.orders)


def by_chance(a, b):
    return lambda shop, _: shop.some(shop.by_arm(a, b))


def largest_of_the_control(shop, amounts):
    return ~shop.treated & (amounts > np.quantile(amounts, 0.88))


def test_a_file_with_empty_values_says_how_many_and_keeps_the_order_value(tmp_path):
    rows = ["type,user,time,experiment,arm,value"]
    for number, value in enumerate([30, "", 30, "", 30, 30]):
        rows += [f"exposure,u{number},2026-03-02T10:00:00Z,feed,{'ab'[number % 2]},"]
        rows += [f"conversion,u{number},2026-03-03T10:00:00Z,,,{value}"]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    made = report(experiment(), tmp_path / "events.csv", at(20))
    assert (made.checks["amounts"].ok, made.checks["amounts"].count) == (False, 2)
    assert "2 of 6 purchases have no amount" in made.checks["amounts"].detail
    assert (means(made, "order_value"), means(made, "conversion")) == ([30, 30], [1, 1])


def test_a_free_order_has_an_amount_and_the_refund_of_one_without_is_left_out_with_it():
    events = [exposure("ann", "a"), exposure("bob", "b"), purchase("ann", 1, 0)]
    events += [purchase("ann", 2, 30), purchase("bob", 1, 30), purchase("bob", 2, order="7")]
    made = report_of([*events, event("refund", "bob", 3, order="7", value=20)])
    assert (means(made, "order_value"), means(made, "revenue")) == ([15, 30], [30, 30])
    assert made.checks["amounts"].count == 1


def test_an_order_takes_the_amount_and_currency_of_a_later_copy_but_keeps_its_time():
    events = [exposure("ann", "a"), exposure("bob", "b"), purchase("ann", 1, 30, currency="EUR")]
    events += [purchase("bob", 1, order="7"), purchase("bob", 9, 10, order="7", currency="USD")]
    events += [purchase("bob", 10, 99, order="7")]
    made = report_of(events, plan={"currency": "EUR", "rates": {"USD": 0.5}})
    assert (means(made, "revenue"), "amounts" in made.checks) == ([30, 5], False)


@pytest.mark.parametrize(
    "blank", [by_chance(0.25, 0), by_chance(0.05, 0.3), largest_of_the_control]
)
def test_equal_arms_get_no_verdict_from_one_arms_missing_amounts(blank):
    made = selling(0, blank).report(day=20, plan=REVENUE | SHORT)
    assert (made.decision.verdict, held_back(made)) == ("inconclusive", {"amounts"})
    assert "purchases have no amount" in made.decision.why


def test_they_do_not_hide_that_a_guardrail_on_money_is_broken():
    shop = Shop(20_000, days=7)
    value = pa.array(shop.values() * shop.by_arm(1, 0.6), mask=shop.some(shop.by_arm(0.3, 0)))
    shop.buy(shop.some(shop.by_arm(0.1, 0.13)), value=value)
    made = shop.report(day=20, plan={"guardrails": {"revenue": 0.05}} | SHORT)
    assert (made.decision.verdict, held_back(made)) == ("inconclusive", {"amounts"})


@pytest.mark.parametrize(("share", "ok"), [(0.005, True), (0.05, False)])
def test_a_few_in_every_arm_do_not_hold_back_a_win(share, ok):
    made = selling(0.25, by_chance(share, share)).report(day=20, plan=REVENUE | SHORT)
    assert (made.decision.verdict, held_back(made), made.checks["amounts"].ok) == (
        "ship",
        set(),
        ok,
    )


def test_the_forecast_is_not_inflated_by_the_controls_missing_amounts():
    made = selling(1.5, by_chance(0.08, 0)).report(day=20, plan=REVENUE | SHORT)
    whole = selling(1.5, by_chance(0, 0)).report(day=20, plan=REVENUE | SHORT)
    expected = pytest.approx(whole.decision.forecast["b"].measured, abs=0.05)
    assert (
        made.decision.forecast["b"].measured
        == expected
        != made.metrics["revenue"].effects["b"].lift
    )


@pytest.mark.parametrize(
    ("blank", "checked"), [(by_chance(1, 1), False), (by_chance(0.5, 0), True)]
)
def test_a_verdict_on_conversion_needs_no_amounts(blank, checked):
    made = selling(0.25, blank).report(day=20, plan=SHORT)
    assert (made.decision.verdict, "amounts" in made.checks) == ("ship", checked)


def test_amounts_that_are_sent_later_free_the_next_look_and_change_no_earlier_one():
    shop = selling(0.4, by_chance(0.3, 0))
    again = {"value": shop.amounts, "order": shop.orders}
    shop.buy(shop.bought & shop.lost, np.full(shop.size, 16.5), **again)
    decision = shop.report(day=20, plan=REVENUE | {"days": 9}).decision
    assert ([look.held_back for look in decision.looks], decision.verdict) == (
        [["amounts"], []],
        "ship",
    )
