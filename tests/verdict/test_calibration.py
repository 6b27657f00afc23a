"""The calibration benchmark with few runs. Tolerances are three Monte Carlo errors."""

import doctest

import pytest
from msgspec import structs

from benchmarks.calibration import asos, shop
from benchmarks.calibration.measure import Run, differences
from benchmarks.calibration.tables import BETTER, EQUAL, MISLEADING, TABLES
from tests.support.needs import ROOT, dataset, expected

RUNS = 60
ROWS = {f"{t.title}: {row.name}, {row.primary}": row for t in TABLES for row in t.rows}
METHODS = (ROOT / "docs/methods.md").read_text()


def margin(rate):
    return 3 * (rate * (1 - rate) / RUNS) ** 0.5


def figures(table, name):
    row = next(row for row in table.rows if row.name.startswith(name))
    return table.measure(row, RUNS, seed=1)


@pytest.mark.parametrize("name", ["Four arms", "One arm only buys sooner"])
def test_equal_arms_rarely_get_a_verdict_where_weekly_tests_often_do(name):
    found = figures(EQUAL, name)
    assert max(found["Either wins"], found["Harm alert"]) <= 0.05 + margin(0.05)
    assert found["Weekly tests"] > 0.05 + margin(0.05)


@pytest.mark.parametrize(
    "name",
    [
        "The first week's entrants gain",
        "The control's orders are lost for four days",
        "One arm buys sooner, and orders stop",
        "More sign-ins link more orders",
        "40% more orders",
    ],
)
def test_a_misleading_log_rarely_ships_where_weekly_tests_mostly_do(name):
    found = figures(MISLEADING, name)
    assert found["Ships"] <= 0.04 + margin(0.04) < 0.5 < found["Weekly tests"]


@pytest.mark.parametrize("name", ["Busy weekends", "Everyone enters on the first day"])
def test_a_better_arm_ships_nearly_as_often_as_in_a_fixed_test(name):
    found = figures(BETTER, name)
    assert found["Fixed test"] == pytest.approx(0.8, abs=margin(0.8))
    assert found["Ships"] >= 0.75 - margin(0.75)
    assert found["Held back"] <= 0.02 + margin(0.02)


@pytest.mark.parametrize("name", ROWS)
def test_the_sql_judges_a_small_run_as_the_arrays_do(name):
    # Only a stop leaves a run with no look, and then there is little to compare.
    runs = (Run(ROWS[name].scaled(0.2), seed) for seed in range(9))
    run = next(run for run in runs if run.decision.looks)
    assert differences(run.decision, run.through_sql()) == []


def test_the_comparison_notices_another_verdict_day_or_z():
    ours = Run(EQUAL.rows[0].scaled(0.1), 0).decision
    *earlier, last = ours.looks
    moved = structs.replace(last, z={"new": last.z["new"] + 1e-4})
    for change in ({"verdict": "invalid"}, {"looks": earlier}, {"looks": [*earlier, moved]}):
        assert len(differences(ours, structs.replace(ours, **change))) == 1


def test_the_shops_example_runs():
    assert doctest.testmod(shop) == (0, 3)


def test_the_docs_have_every_row_with_its_number_of_runs():
    for row in ROWS.values():
        assert f"| {row.name} | `{row.primary}` | {row.runs:,} |" in METHODS


def test_the_docs_show_what_the_rules_call_on_asos():
    table = asos.table(dataset("asos") / "asos_digital_experiments_dataset.csv.gz")
    known = expected("asos")
    assert f"Calls, of {known['final_tested']} " in table
    assert f"any checkpoint | {known['significant_at_any_checkpoint']} |" in table
    assert f"the end only | {known['final_significant']} |" in table
    assert table in METHODS
