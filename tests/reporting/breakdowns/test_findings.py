"""What the report names by itself. benchmarks/findings.py runs 1,000 whole shops."""

import numpy as np
import pytest

import armwise
from armwise.metrics.catalogue import built_in
from armwise.render.markdown import report_markdown
from armwise.reporting.api import experiment_of
from armwise.reporting.breakdowns.findings import Searched, findings
from armwise.reporting.build import assess
from armwise.reporting.by_arm import MetricByArm
from armwise.reporting.question import Asked
from armwise.stats import Moments, pool
from benchmarks.findings import AS_OF, DEFINITION, shop
from tests.support.logs import (
    at,
    click,
    experiment,
    exposure,
    impression,
    log_of,
    purchase,
    report_of,
)

EXPERIMENT, CONVERSION = experiment_of(DEFINITION), built_in("conversion", 10)


@pytest.fixture(scope="module")
def planted():
    return shop(0, 20_000, lift=0.3, placements={"cart": -0.4}, interaction=0)


def test_a_losing_placement_and_an_interaction_are_named_at_the_top(planted):
    made = assess(EXPERIMENT, planted, AS_OF).report
    assert made.metrics["ctr"].effects["b"].lift_ci[0] > 0
    assert {one.by for one in made.findings} == {"placement", "experiment:shipping"}
    [cart] = (one for one in made.findings if one.kind == "placement")
    assert cart.effect.lift_ci[0] < -0.4 < cart.effect.lift_ci[1]
    assert "experiment:shipping" in made.breakdowns
    assert "experiment:banner" not in made.breakdowns
    top = report_markdown(made).partition("Primary metric")[0]
    assert "b loses on the placement cart: ctr is −" in top
    assert "The test shipping changes the effect of b" in top


def test_a_blind_test_is_not_named_nor_exported(planted):
    made = assess(EXPERIMENT, planted, AS_OF, asked=Asked(users=True), blind_others={"shipping"})
    assert {one.by for one in made.report.findings} == {"placement"}
    assert [name for name in made.users.column_names if name.startswith("experiment:")] == [
        "experiment:banner"
    ]


def two_lists(users, clicked, placement=lambda user, name: name, **fields):
    """Each user is shown a list on home and one in the cart."""
    for user in range(users):
        yield exposure(f"u{user}", "ab"[user % 2])
        for name in ("home", "cart"):
            yield impression(f"u{user}", 1, name, "pq", placement=placement(user, name), **fields)
            if item := clicked(user, name):
                yield click(f"u{user}", 1, item, name)


def test_clicks_that_moved_with_their_lists_are_no_finding():
    def moved(user, name):
        return "home" if user % 4 == 1 else name

    events = list(two_lists(1200, lambda user, _: "p" * (user % 3 == 0), moved))
    made = report_of(events, plan={"primary": "clicks"})
    cart = made.breakdowns["placement"]["cart"]["clicks"]
    assert (cart.role, cart.effects["b"].lift, made.findings) == ("describes", -0.5, [])


def test_an_interleaved_placement_has_only_its_own_clicks_and_is_searched():
    def clicked(user, name):
        return "pq"[(user % 5 > 0) == (name == "home")] if name == "home" or user % 2 else None

    events = list(two_lists(400, clicked, teams=["a", "b"]))
    events.append(purchase("u1", 2, lines=[{"item": "p"}]))
    asked = {"by": ["placement", "position"], "metrics": ["preference", "preference_purchases"]}
    made = armwise.report(experiment(design="interleave"), log_of(events), at(30), **asked)
    found = {
        (value, name): result.effects["b"].diff
        for parts in made.breakdowns.values()
        for value, part in parts.items()
        for name, result in part.items()
    }
    assert [found[value, "preference"] for value in ("home", "cart", "1", "2")] == pytest.approx(
        [0.6, -0.6, -1, 1]
    )
    assert [found[value, "preference_purchases"] for value in ("home", "cart")] == [None, -1]
    assert [one.value for one in made.findings] == ["cart"]
    assert "b loses on the placement cart" in report_markdown(made)


def test_while_blind_a_placement_that_is_mostly_one_arms_is_hidden():
    def named_by_arm(user, name):
        return f"home-{user % 2 if user > 9 else 0}" if name == "home" else name

    events = list(two_lists(200, lambda user, _: "p" * (user % 4 == 0), named_by_arm))
    defined = experiment(plan={"blind": True, "days": 90})
    made = armwise.report(defined, log_of(events), at(9), by="placement", metrics="clicks")
    pooled = {
        value: part["clicks"].pooled.mean for value, part in made.breakdowns["placement"].items()
    }
    assert pooled == {"cart": 0.25, "home-0": None, "home-1": None}


def buying(buyers, users):
    return Moments.from_summary(
        users, buyers / users, buyers * (users - buyers) / users / (users - 1)
    )


def searched(kind, cells):
    """`cells` has each part's control and arm."""

    def reading(control, arm):
        return MetricByArm(EXPERIMENT, CONVERSION, {"a": control, "b": arm}, {})

    whole = reading(*map(pool, zip(*cells.values(), strict=True)))
    return Searched(kind, kind, {value: reading(*cell) for value, cell in cells.items()}, whole)


def named(kind, users=20_000, **rates):
    cells = {v: [buying(round(rate * users), users) for rate in both] for v, both in rates.items()}
    return [one.value for one in findings([searched(kind, cells)], ["b"])]


def test_what_counts_as_moving_against_the_whole():
    assert named("segment", x=(0.1, 0.15), y=(0.1, 0.08)) == ["y"]
    assert named("segment", x=(0.2, 0.3), y=(0.02, 0)) == ["y"]
    assert set(named("segment", x=(0.1, 0.12), y=(0.1, 0.08))) == {"x", "y"}
    assert named("segment", x=(0.1, 0.1), y=(0.1, 0.06)) == ["y"]
    assert named("segment", x=(0.1, 0.08), y=(0.1, 0.05)) == []
    assert named("segment", x=(0.1, 0.15), y=(0.1, 0.1)) == []
    assert named("segment", x=(0.1, 0.15), y=(0.1, 0.12)) == []


def test_two_tests_whose_effects_add_or_multiply_do_not_interact():
    assert named("interaction", x=(0.1, 0.15), y=(0.3, 0.45)) == []
    assert named("interaction", x=(0.1, 0.15), y=(0.3, 0.35)) == []
    assert named("interaction", x=(0.1, 0.15), y=(0.1, 0.1)) == ["y"]


@pytest.mark.parametrize("kinds", [["interaction"], ["interaction", "segment", "segment"]])
def test_false_alarms_stay_under_one_report_in_twenty(kinds):
    """One other test and nothing else is the worst case: no correction is then cautious."""
    rng, alarms = np.random.default_rng(1), 0
    for run in range(1000):
        lift, cuts = (1, 1, 1.03, 1.3)[run % 4], []
        for kind in kinds:
            parts = {"x": (5000, 0.05), "y": (5000, 0.05)}
            parts |= {"small": (300, 0.2), "tiny": (35, 0.02)} if kind == "segment" else {}
            cells = {
                value: [buying(rng.binomial(users, rate * by), users) for by in (1, lift)]
                for value, (users, rate) in parts.items()
            }
            cuts.append(searched(kind, cells))
        alarms += bool(findings(cuts, ["b"]))
    assert 0 < alarms <= 50
