"""What does not decide the verdict may change after the start, and no checksum changes with it."""

import json
from pathlib import Path

import msgspec
import pytest

from armwise.model.experiment import Experiment
from armwise.reporting.api import experiment_of, report
from armwise_service.experiments import lifecycle
from armwise_service.experiments.lifecycle import ConflictError
from tests.acceptance.shops import Shop
from tests.support.logs import at, experiment

# As release 0.1 stored it, and the checksum that it gave.
RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
CHECKSUM = "57e453fe388c7dc4"
PLAN = RELEASED["plan"]
BUYERS, NOVELTY, FILMS = PLAN["metrics"].values()
VISITS = {"kind": "count", "event": "visit"}
MENDED = {
    "segments": ["device", "plan"],
    "liked": 3,
    "expected_lift": None,
    "metrics": PLAN["metrics"] | {"films": FILMS | {"where": {"page": "film"}}, "visits": VISITS},
}


def defined(**plan):
    return experiment_of(experiment(plan=PLAN | plan))


def exported(stored):
    return json.loads(msgspec.json.encode(stored))


@pytest.fixture(params=["released", "new"])
def running(request):
    if request.param == "released":
        return msgspec.convert(RELEASED, Experiment)
    return lifecycle.create(defined(), at(-1))


def test_a_released_test_keeps_its_checksum_and_its_own_novelty():
    stored = msgspec.convert(RELEASED, Experiment)
    assert stored.checksum == CHECKSUM
    assert stored.plan.metric("novelty").numerator.rows == "conversions"


def test_edits_keep_the_checksum_after_the_stop_and_through_an_export(running):
    edited = lifecycle.update(running, defined(**MENDED), at(0))
    bare = defined(segments=[], metrics={"buyers": BUYERS, "novelty": NOVELTY})
    emptied = lifecycle.update(lifecycle.stop(edited, at(40)), bare, at(41))
    moved = lifecycle.create(msgspec.convert(exported(emptied), Experiment), at(42))
    again = lifecycle.update(moved, defined(**MENDED), at(43))
    assert {one.checksum for one in (edited, emptied, moved, again)} == {running.checksum}
    tampered = exported(again)
    tampered["plan"]["metrics"]["buyers"]["goal"] = "signup"
    assert not msgspec.convert(tampered, Experiment).own_checksums({running.checksum})


@pytest.mark.parametrize(
    ("plan", "named"),
    [
        ({"window_days": 3}, "in window_days"),
        ({"metrics": PLAN["metrics"] | {"novelty": VISITS}}, "in metrics.novelty"),
        ({"guardrails": PLAN["guardrails"] | {"films": 0.1}}, "in guardrails"),
    ],
)
def test_what_is_judged_stays_frozen(running, plan, named):
    with pytest.raises(ConflictError, match=named):
        lifecycle.update(running, defined(**plan), at(1))


def test_liked_is_frozen_where_a_metric_of_items_is_judged():
    plan = {"guardrails": {"long_tail": 0.1}}
    running = lifecycle.create(experiment_of(experiment(plan=plan)), at(-1))
    with pytest.raises(ConflictError, match="in liked"):
        lifecycle.update(running, experiment_of(experiment(plan=plan | {"liked": 2})), at(1))


@pytest.mark.parametrize(
    ("plan", "passes"),
    [
        ({}, True),
        ({"metrics": {"visits": VISITS} | PLAN["metrics"], "catalogue_size": 9}, True),
        ({"segments": ["country", "plan", "device"]}, True),
        ({"metrics": PLAN["metrics"] | {f"m{n}": VISITS for n in range(17)}}, True),
        ({"window_days": 3}, False),
        ({"alpha": 0.2, "segments": ["country", "device", "plan"]}, False),
        ({"primary": "films"}, False),
        ({"metrics": PLAN["metrics"] | {"buyers": BUYERS | {"goal": "signup"}}}, False),
    ],
)
def test_a_file_fits_released_exposures_if_it_only_gained_what_is_not_judged(plan, passes):
    assert bool(defined(**plan).own_checksums({CHECKSUM})) == passes


@pytest.fixture(scope="module")
def reports():
    """Of the released test: as it was, mended on day 20, and from a file with a metric more."""
    shop = Shop(1500, days=9, checksum=CHECKSUM)
    shop.buy(shop.some(shop.by_arm(0.2, 0.4)), properties='{"item":"new"}')
    log = shop.add("visit", shop.cookies, shop.during(), properties='{"page":"film"}').log()
    stored = msgspec.convert(RELEASED, Experiment)
    mended = lifecycle.update(stored, defined(**MENDED), at(20))
    in_a_file = defined(metrics=PLAN["metrics"] | {"visits": VISITS})
    return [report(one, log, at(21)) for one in (stored, mended, in_a_file)]


def test_the_verdict_is_the_same_and_the_additions_are_marked(reports):
    before, mended, from_file = reports
    assert before.decision.verdict == "ship"
    assert before.decision == mended.decision == from_file.decision
    marked = {name: one.added for name, one in mended.metrics.items() if one.added}
    assert marked == {"films": at(20), "visits": at(20)}
    assert mended.segments_added == {"plan": at(20)}
    assert "films" in before.left_out


def test_the_report_shows_the_checksum_of_the_exposures(reports):
    assert {made.checksum for made in reports} == {CHECKSUM}


def test_the_report_flags_a_filter_that_matches_nothing_until_it_is_mended(reports):
    assert "`films` on `properties.page, properties.seconds`" in reports[0].checks["filters"].detail
    assert "filters" not in reports[1].checks
