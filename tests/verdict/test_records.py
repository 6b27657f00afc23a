"""Looks and harm alerts stay as they were recorded, and only one thing withdraws a verdict."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from armwise.model.experiment import Pause
from armwise.results.decision import Decision
from armwise.results.record import Record
from armwise.stats.shrinkage import Prior
from armwise.verdict import decide, update_record
from benchmarks.calibration.measure import Run
from benchmarks.calibration.observations import Simulated
from benchmarks.calibration.rows import Row
from benchmarks.calibration.shop import Outage, Shop, steady
from tests.verdict.cases import Script, day, judge, rules


def recorded(script, on, record=None, **settings):
    return update_record(rules(**settings), record or Record(), script(day(on)), script)


def test_looks_taken_day_by_day_through_json_are_those_replayed_at_once():
    script, record = Script(lambda today, _: today / 12), Record()
    for today in np.arange(1, 45, 0.75):
        record = msgspec.json.decode(msgspec.json.encode(record), type=Record)
        record = recorded(script, today, record)
    assert record.verdict == "ship"
    assert record == recorded(script, 60)


def test_changed_data_acts_only_on_later_looks():
    early = recorded(Script(1), 20)
    later = recorded(Script(9), 30, early)
    assert later.looks[:-1] == early.looks
    assert (later.verdict, later.looks[-1].look.at) == ("ship", day(21))
    assert recorded(Script(0), 60, later) == later


def test_of_two_workers_records_the_first_stands_and_is_only_added_to():
    ours, theirs = recorded(Script(1), 18), recorded(Script(-3.5), 30)
    both = ours.followed_by(theirs)
    assert both.looks == ours.looks + theirs.looks[3:]
    assert (both.verdict, both.harm) == ("keep_control", theirs.harm)
    assert both.followed_by(theirs) == both == both.followed_by(ours)
    assert theirs.followed_by(recorded(Script(-2), 37)) == theirs


def test_a_record_can_be_read_as_it_stood():
    script = Script(lambda today, _: -today / 8)
    assert recorded(script, 40).harm
    assert recorded(script, 40).until(day(20)) == recorded(script, 20)


def test_a_verdict_of_the_earlier_rule_stands_and_no_look_follows():
    earlier = Record(earlier=Decision(verdict="ship", arm="new", why="", rule="always_valid"))
    record = recorded(Script(-2.5), 60, earlier)
    assert record == earlier == earlier.followed_by(recorded(Script(1), 20))
    decision = decide(rules(), record, Script(-2.5)(day(60)))
    assert (decision.verdict, decision.arm) == ("ship", "new")
    assert "earlier rule" in decision.note


def test_a_harm_alert_stays_when_the_harm_fades():
    fading = Script(lambda today, _: -6 if today <= 3 else 0)
    alerts = recorded(fading, 3).harm
    assert [(alert.arm, alert.at) for alert in alerts] == [("new", day(3))]
    assert recorded(fading, 9, recorded(fading, 3)).harm == alerts
    # With no record, the moment of the pause is looked at again.
    assert recorded(fading, 9, pauses=(Pause(day(3)),)).harm == alerts


def test_the_forecast_is_shrunk_and_takes_in_users_who_matured_after_the_verdict():
    then, later = (judge(rules(), Script(5), on).forecast["new"] for on in (16, 30))
    assert (then.users, later.users) == (10_500, 31_500)
    assert then.measured == pytest.approx(0.0976, abs=1e-4)
    assert then.lift_ci[0] < then.lift < then.measured
    narrow = decide(rules(), recorded(Script(5), 16), Script(5)(day(16)), prior=Prior(0.005, 12))
    assert narrow.forecast["new"].lift < then.lift
    assert narrow.forecast["new"].fitted_to == 12


def shipped(primary="revenue", **shop):
    run = Run(Row("", Shop(**{"crowds": steady(1)} | shop), primary, read_on=18), seed=0)
    assert run.decision.verdict == "ship"
    return run


def read_later(run, log=None):
    data = Simulated(log or run.log, run.rules)
    record = update_record(run.rules, run.record, data.at(day(70)), data.at)
    assert record.looks == run.record.looks
    return record, decide(run.rules, record, data.at(day(70)))


@pytest.mark.parametrize(
    ("refunds", "verdict"),
    [((0, 0.5), "invalid"), ((0, 0.1), "ship"), ((0.6, 0.6), "ship")],
    ids=["all of the gain", "a fifth of it", "both arms alike"],
)
def test_refunds_withdraw_a_verdict_only_if_they_take_most_of_its_lift(refunds, verdict):
    record, decision = read_later(shipped(refunds=refunds, refund_days=(20, 28)))
    assert (decision.verdict, record.verdict) == (verdict, "ship")
    withdrawn = verdict == "invalid"
    assert ("is withdrawn" in decision.why, decision.arm is None) == (withdrawn, withdrawn)
    assert (decision.withdrawn == day(70), record.lifts == []) == (withdrawn, withdrawn)


def test_one_huge_refund_that_halves_the_lift_is_chance_and_withdraws_nothing():
    run = shipped()
    (look,) = run.record.looks[-1:]
    folds = look.folds["new"]
    # As if one fold had held five times the arm's whole sum at the look, and lost it since.
    numerators = [5 * sum(folds.numerators), *folds.numerators[1:]]
    swollen = look.folds | {"new": msgspec.structs.replace(folds, numerators=numerators)}
    run.record = Record(looks=[msgspec.structs.replace(look, folds=swollen)])
    assert read_later(run)[1].verdict == "ship"


def test_importing_a_controls_orders_that_were_mostly_not_logged_withdraws_the_verdict():
    run = shipped("conversion", crowds=steady(), outage=Outage(99, 0, arm=0, share_lost=0.6))
    whole = replace(run.row.shop, outage=None).simulate(0)
    assert read_later(run)[1].verdict == "ship"
    assert "is withdrawn" in read_later(run, whole)[1].why
