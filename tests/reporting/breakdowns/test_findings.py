"""What the report names by itself. benchmarks/findings.py runs 1,000 whole shops."""

import numpy as np
import pytest

from armwise.metrics.catalogue import built_in
from armwise.render.markdown import report_markdown
from armwise.reporting.api import experiment_of
from armwise.reporting.breakdowns.findings import Searched, findings
from armwise.reporting.build import assess
from armwise.reporting.by_arm import MetricByArm
from armwise.reporting.question import Asked
from armwise.stats import Moments, pool
from benchmarks.findings import AS_OF, DEFINITION, shop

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
