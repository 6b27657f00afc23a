"""Distinct counts, quantiles, caps, windows and filters on fields."""

import numpy as np
import pandas as pd
import pytest
from msgspec import convert

from armwise.model.filters import fields_by_name
from armwise.model.own_metrics import OwnMetric
from armwise.model.plan import Plan
from armwise.queries.events import open_events
from armwise.queries.moments import Groups
from armwise.queries.observed import JudgedMetrics
from armwise.queries.scope import ReportScope
from armwise.reporting.api import experiment_of
from armwise.stats import contrast
from tests.acceptance.shops import Shop
from tests.support.logs import (
    at,
    click,
    event,
    experiment,
    exposure,
    impression,
    log_of,
    means,
    purchase,
    report_of,
    sizes,
)


def play(user, day, item, value=None):
    return event("action", user, day, name="play", item=item, value=value)


FILM = {"item": "p", "price": 30, "category": "film"}
EVENTS = [
    *(exposure("ann", "a"), exposure("bob", "a"), exposure("dan", "a", 20), exposure("cat", "b")),
    *(play("ann", 1.1, "p", 10), play("ann", 1.9, "p", 20), play("ann", 2.1, "q", 70)),
    *(play("ann", 9, "r", 1000), play("bob", 3, None), play("dan", 21, "p", 40)),
    event("action", "bob", 4, name="skip", item="z", value=5),
    impression("ann", 1, "r1", "pq", placement="cart", model="7", anchor={"item": "x", "price": 5}),
    impression("ann", 2, "r2", "qz", placement="home", fallback=True),
    *(click("ann", 1, "q", "r1"), click("ann", 2, "q", "r2")),
    *(impression("bob", 12, "r3", "p", placement="cart"), click("bob", 12, "p", "r3")),
    purchase("ann", 1, currency="eur", order="o", lines=[FILM, {"item": "q", "price": 4}]),
    *(event("refund", "ann", 9, order="o", value=4), purchase("bob", 10, 8, currency="EUR")),
    purchase("bob", 1, 2, goal="tip"),
]
PLAYS, CLICKS = {"event": "action", "name": "play"}, {"event": "click"}
SLATES, ORDERS = {"event": "impression"}, {"event": "conversion"}
MINUTES = PLAYS | {"kind": "sum", "of": "value"}
# Name -> (declaration, the first arm's value on day 30). Dan has had only ten days.
DECLARED = {
    "days": (PLAYS | {"kind": "distinct", "of": "day"}, (2 + 1 + 1) / 3),
    "items": (PLAYS | {"kind": "distinct", "of": "item"}, (2 + 0 + 1) / 3),
    "lists": (CLICKS | {"kind": "distinct", "of": "placement"}, 2 / 3),
    "median": (MINUTES | {"kind": "quantile", "level": 0.5}, 30),
    "late_median": (MINUTES | {"kind": "quantile", "level": 0.5, "window_days": 14}, 45),
    "capped": (MINUTES | {"cap": 50}, (50 + 0 + 40) / 3),
    "short": (MINUTES | {"window_days": 1.5}, (10 + 0 + 40) / 3),
    "long": (MINUTES | {"window_days": 14}, 1100 / 2),
    "long_money": (ORDERS | {"kind": "sum", "of": "value", "window_days": 14}, (30 + 8) / 2),
    "long_clicks": (CLICKS | {"fields": {"placement": "cart"}, "window_days": 14}, 2 / 2),
    "long_slates": (SLATES | {"window_days": 14}, 3 / 2),
    "cart_clicks": (CLICKS | {"fields": {"placement": "cart", "model": 7}}, 1 / 3),
    "top_clicks": (CLICKS | {"fields": {"rank": {"max": 1}}}, 1 / 3),
    "own_lists": (SLATES | {"fields": {"fallback": False, "anchor.price": {"min": 5}}}, 1 / 3),
    "with_z": (SLATES | {"fields": {"items": ["z", "y"]}}, 1 / 3),
    "films": (ORDERS | {"fields": {"lines.category": "film", "currency": " eur"}}, 1 / 3),
    "goals": (ORDERS | {"fields": {"goal": ["Tip", "purchase"]}}, 2 / 3),
    "per_play": (MINUTES | {"kind": "ratio", "per": PLAYS | {"cap": 2}}, 140 / (2 + 1 + 1)),
}
METRICS = {name: {"kind": "count"} | fields for name, (fields, _) in DECLARED.items()}


@pytest.fixture(scope="module")
def made():
    slips = {"slip": PLAYS | {"kind": "count", "where": {"item": "p"}}}
    slips["typo"] = CLICKS | {"kind": "count", "fields": {"placement": "Cart"}}
    return report_of(EVENTS, plan={"metrics": METRICS | slips, "primary": "days"})


@pytest.mark.parametrize("name", DECLARED)
def test_value(made, name):
    assert means(made, name)[0] == pytest.approx(DECLARED[name][1], rel=1e-12)


def test_only_users_who_have_had_a_metrics_own_window_count(made):
    assert (sizes(made, "short"), sizes(made, "long")) == ([3, 1], [2, 1])


def test_the_report_names_the_field_that_matches_nothing(made):
    assert made.left_out["typo"].endswith("with a matching `placement`.")
    assert "`item` is also a field of the action" in made.left_out["slip"]


def measured(log, metrics, groups=None, **options):
    """Without the rest of a report."""
    scope = ReportScope.of(experiment_of(experiment()), at(30))
    metrics = [convert(fields, OwnMetric).as_metric(name) for name, fields in metrics.items()]
    judged = JudgedMetrics.of([Plan().metric("conversion")], paired=False, has_slates=False)
    with open_events(log, **options) as events, events.study(scope) as study:
        met = study.inventory([need for m in metrics for need in m.needs], 1).met
        with study.tally(metrics, judged).choose() as everyone:
            return everyone.measure(metrics, groups), {m.name for m in metrics if met >= {*m.needs}}


def test_every_field_can_be_filtered_on_and_the_needs_do_not_overflow():
    values = {"text": "p", "a number": 1, "true or false": True}
    metrics = {
        f"{kind} {name}": {"kind": "count", "event": kind, "fields": {name: values[field.holds]}}
        for kind in ("impression", "click", "conversion", "visit", "rating", "survey", "action")
        for name, field in fields_by_name(kind).items()
    }
    for n in range(130):
        metrics[f"m{n}"] = {"kind": "count", "event": "action", "fields": {"value": n}}
    found, met = measured(log_of(EVENTS), metrics)
    assert {name for name in met if name[0] == "m"} == {"m5", "m10", "m20", "m40", "m70"}
    assert found[0]["conversion lines.item"]["a"].total == 1


def test_a_longer_window_changes_no_click_in_the_plans():
    # The request is used again after the window, by a list that is the experiment's.
    events = [exposure("ann", "a"), impression("ann", 1, "r", "p", experiment="other")]
    events += [click("ann", 1, "p", "r"), click("ann", 1, "q", "r")]
    events += [impression("ann", 12, "r", "p")]
    plain = {"clicks": CLICKS | {"kind": "count"}}
    for metrics in (plain, plain | {"long": plain["clicks"] | {"window_days": 14}}):
        assert measured(log_of(events), metrics)[0][0]["clicks"]["a"].total == 0


def test_looks_wait_for_a_longer_window_in_which_an_early_gain_is_lost():
    shop = Shop(1500, days=8)
    shop.buy(shop.some(shop.by_arm(0.1, 0.25)), shop.during(3))
    shop.buy(shop.some(shop.by_arm(0.6, 0.1)), shop.during(3) + 10)
    metrics = {"orders": ORDERS | {"kind": "count", "window_days": 14}}
    made = shop.report(30, plan={"primary": "orders", "metrics": metrics})
    assert made.metrics["conversion"].effects["b"].lift > 1
    assert (made.decision.verdict, made.decision.looks[0].at) == ("keep_control", at(7 + 14 + 2))


def test_quantiles_and_distinct_counts_equal_pandas_and_errors_hold_their_level():
    """300 shops of alike arms. Users differ, and half of all prices are the lower one."""
    shop, shops, frames = Shop(60_000, days=1), 300, []
    usual = shop.rng.normal(size=shop.size)
    for _ in range(4):
        value = np.exp(usual + shop.rng.normal(size=shop.size) / 2)
        price, days, some = np.where(value < 1, 9.99, 19.99), shop.during(), shop.some(0.7)
        shop.add("action", shop.cookies, days, some, name="play", value=value)
        shop.add("rating", shop.cookies, days, some, item="p", value=price)
        rows = {"user": shop.cookies, "b": shop.treated, "value": value, "day": days // 1}
        frames.append(pd.DataFrame(rows)[some])
    metrics = {str(q): MINUTES | {"kind": "quantile", "level": q} for q in (0.1, 0.5, 0.9)}
    metrics["price"] = {"event": "rating", "kind": "quantile", "of": "value", "level": 0.5}

    whole, _ = measured(shop.log(), metrics | {"days": METRICS["days"]})
    treated = pd.concat(frames).query("b")
    for q in (0.1, 0.5, 0.9):
        assert whole[0][str(q)]["b"].value == pytest.approx(treated.value.quantile(q), rel=1e-12)
    assert whole[0]["days"]["b"].total == pytest.approx(treated.groupby("user").day.nunique().sum())

    metrics["too far out"] = MINUTES | {"kind": "quantile", "level": 0.99}
    found, _ = measured(shop.log(), metrics, Groups(f"uid % {shops}"))
    for name in metrics:
        tests = [contrast(one[name]["a"], one[name]["b"]) for one in found.values()]
        alarms = sum(bool(test and abs(test.diff) > 1.96 * test.se) for test in tests) / shops
        assert (0 if name in ("price", "too far out") else 0.015) <= alarms <= 0.075, name
