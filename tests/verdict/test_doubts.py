"""A verdict is given only if it survives each doubt."""

from datetime import timedelta

import numpy as np
import pytest

from armwise.stats import Moments
from armwise.verdict import Criterion, Subset
from armwise.verdict.doubts import find_doubts
from armwise.verdict.observations import Orders
from armwise.verdict.variations import Variation
from benchmarks.calibration.measure import Run
from benchmarks.calibration.rows import Row
from benchmarks.calibration.shop import Outage, Shop, steady
from tests.verdict.cases import Script, day, judge, look_days, rules


def shares(old, new, n=5000):
    arms = {"old": old, "new": new}
    return lambda *_: {arm: Moments.from_summary(n, p, p * (1 - p)) for arm, p in arms.items()}


def held_back(script, **settings):
    decision = judge(rules(**settings), script, on=16)
    assert (decision.verdict == "continue") == bool(decision.looks[0].held_back)
    return decision.looks[0].held_back


# At the first look a z of 6 is a lift of 11.7%, and the bound is at 8.5%.
@pytest.mark.parametrize(
    ("z", "fallbacks", "held"),
    [
        (6, shares(0.05, 0), True),
        (6, shares(0.02, 0), False),
        (6, shares(0, 0.4), False),
        (6, shares(0.4, 0.4), False),
        (4.4, shares(0.012, 0), True),
        (4.4, shares(0.009, 0), False),
        (4.4, shares(0.1, 0.05, n=100), False),
        (-6, shares(0, 0.05), True),
        (-6, shares(0.4, 0), False),
        (20, shares(1, 0), True),
    ],
)
def test_a_win_must_exceed_what_the_losers_fallbacks_could_explain(z, fallbacks, held):
    assert held_back(Script(z, answers={"fallbacks": fallbacks})) == ["fallback"] * held


@pytest.mark.parametrize("z", [0, -9])
def test_an_arm_that_mostly_fell_back_is_said_not_to_have_been_tested(z):
    script = Script(z, answers={"fallbacks": shares(0, 0.95)})
    for on, verdict in ((3, "continue"), (60, "inconclusive")):
        decision = judge(rules(), script, on)
        assert decision.verdict == verdict
        assert decision.why.count("new was not tested: 95%") == 1


def without_later_ids(z, plain=6):
    return lambda _, subset: z if subset.without_later_ids else plain


@pytest.mark.parametrize(
    ("sign_ins", "z", "held"),
    [
        (shares(0.3, 0.6), 4.2, True),
        (shares(0.3, 0.6), 4.5, False),
        (shares(0.3, 0.6), -6, True),
        (shares(0.3, 0.6), None, True),
        (shares(0.3, 0.34), 0, False),
        (shares(0.3, 0.4, n=100), 0, False),
    ],
)
def test_with_unequal_sign_ins_a_win_must_reach_the_same_bound_without_them(sign_ins, z, held):
    script = Script(without_later_ids(z), answers={"sign_ins": sign_ins})
    assert held_back(script) == ["sign_ins"] * held


def test_two_doubts_that_each_explain_half_of_a_win_hold_it_back_together():
    answers = {"sign_ins": shares(0.3, 0.6), "fallbacks": shares(0.02, 0)}
    assert held_back(Script(without_later_ids(4.6), answers=answers)) == ["fallback", "sign_ins"]
    assert held_back(Script(without_later_ids(6), answers=answers)) == []


def test_a_doubt_that_lasts_ends_the_test_with_no_verdict_and_says_what_to_do():
    script = Script(without_later_ids(0), answers={"sign_ins": shares(0.3, 0.6)})
    decision = judge(rules(), script)
    assert (decision.verdict, look_days(decision)[-1]) == ("inconclusive", 37)
    assert "new looks better" in decision.why
    assert "send `identify` before the exposure" in decision.why


@pytest.mark.parametrize(
    ("money", "left_out", "held"), [(True, 11, True), (True, 10, False), (False, 500, False)]
)
def test_orders_without_a_rate_hold_back_a_verdict_on_money(money, left_out, held):
    script = Script(9, answers={"orders": lambda *_: Orders(1000, {"USD": left_out})})
    assert held_back(script, primary=Criterion("sales", money=money)) == ["currencies"] * held


@pytest.mark.parametrize(
    ("lead", "users", "held"), [(0.1, 5000, True), (0.1, 100, False), (0.005, 10**6, False)]
)
def test_under_interleaving_the_teams_places_must_balance(lead, users, held):
    answers = {
        "measure": lambda *_: {"clicks": {"new": Moments.from_summary(5000, 0.2, 0.9)}},
        "places": lambda *_: Moments.from_summary(users, lead, 0.1),
    }
    assert held_back(Script(answers=answers), paired=True) == ["team_places"] * held


@pytest.mark.parametrize(
    ("window", "left_out"),
    [
        (7, Subset(without_entrants_of=((day(3), day(11)),))),
        (30, Subset(without_events_of=((day(10), day(11)),))),
    ],
)
def test_a_day_in_doubt_costs_a_short_window_its_users_and_a_long_one_its_events(window, left_out):
    criterion = Criterion("clicks", period=timedelta(days=window))
    assert Variation(doubtful_days=((day(10), day(11)),)).subset(criterion, None) == left_out


def run(lift, outage, seed=0, **shop):
    return Run(Row("", Shop(crowds=steady(lift), outage=outage, **shop)), seed)


@pytest.mark.parametrize(
    ("outage", "check", "words"),
    [
        (
            Outage(days=4, start=3, arm=0),
            "arm_gap",
            "old had far fewer `conversion` events from 2026-01-08 to 2026-01-11",
        ),
        (
            Outage(days=99, start=8),
            "log_gap",
            "next to no `conversion` events came in any arm from 2026-01-13",
        ),
    ],
)
def test_lost_orders_are_named_and_ship_no_equal_arm(outage, check, words):
    found = run(0, outage, haste=(1, 3))
    assert found.decision.verdict == "inconclusive"
    assert any(look.held_back == [check] for look in found.decision.looks)
    (doubt,) = find_doubts(found.rules, found.data.at(found.as_of), Subset())
    assert words in doubt.found
    assert doubt.found in found.decision.why


def test_a_true_win_survives_lost_orders_which_do_not_inflate_its_forecast():
    runs = [run(0.4, Outage(days=6, start=3, arm=0), seed) for seed in range(8)]
    assert {found.decision.verdict for found in runs} == {"ship"}
    measured = [found.decision.forecast["new"].measured for found in runs]
    # With the lost days it would read 75%. Three standard errors of the mean are 8 points.
    assert np.mean(measured) == pytest.approx(0.4, abs=0.08)
    # Nor do such tests teach the prior anything.
    assert not any(found.record.lifts for found in runs)
