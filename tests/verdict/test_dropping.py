"""`plan.drop_losers`, on the benchmark's shops with few runs."""

import pytest

import armwise
from armwise.queries.source import EventLog
from benchmarks import drop_losers
from benchmarks.calibration.log import moment
from benchmarks.calibration.measure import differences
from benchmarks.calibration.shop import Outage, Shop, steady


def test_dropping_finds_more_wins_on_the_same_first_weeks():
    shop = drop_losers.shop_of(5, drop_losers.LIFT)
    even, dropping = (
        sum(
            drop_losers.run(shop, (1, n), drop_losers=drops).decision.arm == "new"
            for n in range(60)
        )
        for drops in (False, True)
    )
    assert dropping > even + 3


@pytest.mark.parametrize("seed", range(2))
def test_the_sql_takes_the_same_looks_and_names_the_same_losers(seed):
    run = drop_losers.run(drop_losers.shop_of(5, 0.3).scaled(0.5), (2, seed))
    events = EventLog(tables=[run.log.table()])
    report = armwise.report(run.experiment, events, moment(drop_losers.LAST_DAY))
    assert differences(run.decision, report.decision) == []
    named = [arm for look in report.decision.looks for arm in look.losers]
    assert named == [drop.arm for drop in run.experiment.drops] != []
    assert [name for name, check in report.checks.items() if check.ok is False] == []


def test_the_leader_is_never_dropped_even_if_it_trails_the_control():
    for seed in range(10):
        assert len(drop_losers.run(drop_losers.shop_of(3, -0.2), (3, seed)).experiment.drops) <= 1


def test_no_arm_is_dropped_for_orders_that_went_missing():
    shop = Shop(crowds=steady(0.1), weights=(1,) * 3, outage=Outage(days=5, start=6, arm=1))
    first = drop_losers.run(shop, (4,)).decision.looks[0]
    assert first.z["new"] < 0
    assert first.losers == []
