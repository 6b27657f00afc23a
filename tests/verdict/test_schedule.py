"""When looks are taken. A z of 1.9 neither wins nor is futile, so these tests run their course."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from armwise.model.experiment import Pause
from armwise.verdict import Criterion
from tests.verdict.cases import Script, day, judge, look_days, rules

CLOSE = Script(1.9)
RETENTION = Criterion("retention_w2", margin=0.5, period=timedelta(days=21), mature_only=True)
REVENUE = Criterion("revenue", money=True)


def days(first, last):
    return list(range(first, last + 1))


def paused(first, end=None):
    return (Pause(day(first), end and day(end)),)


def test_by_default_looks_are_daily_from_day_16_to_day_37():
    decision = judge(rules(), CLOSE)
    assert (decision.verdict, look_days(decision)) == ("inconclusive", days(16, 37))
    assert [look.share for look in decision.looks] == pytest.approx([n / 28 for n in days(7, 28)])
    assert [look.users for look in decision.looks] == [1500 * n for n in days(7, 28)]


@pytest.mark.parametrize(
    ("plan", "looks"),
    [
        ({"start": day(0.5)}, days(17, 38)),
        ({"days": 3}, [12]),
        ({"primary": Criterion("clicks", period=timedelta(days=1))}, days(10, 31)),
        ({"pauses": paused(2, 5)}, days(19, 40)),
        ({"pauses": paused(10, 13)}, days(16, 19) + days(23, 40)),
        ({"pauses": paused(10, 13) + paused(12, 14)}, days(16, 19) + days(24, 41)),
        ({"pauses": paused(10, 10.05)}, days(16, 38)),
        ({"pauses": paused(30, 35)}, days(16, 37)),
        ({"stop": day(21), "planned_stop": day(21)}, days(16, 23)),
        ({"stop": day(10), "planned_stop": day(10)}, [12]),
        ({"stop": day(50), "planned_stop": day(50)}, days(16, 37)),
        ({"planned_stop": day(21)}, days(16, 23)),
        ({"stop": day(35)}, days(16, 37)),
        ({"planned_users": 20_000, "days": 90}, days(16, 23)),
        ({"planned_users": 100, "days": 90}, [16]),
        ({"planned_users": 10**6, "days": 90}, days(16, 99)),
    ],
)
def test_the_last_look_reaches_the_plan(plan, looks):
    decision = judge(rules(**plan), CLOSE, on=110)
    assert (decision.verdict, look_days(decision)) == ("inconclusive", looks)
    assert decision.looks[-1].share == 1


def test_looks_go_on_when_nobody_new_has_entered():
    decision = judge(rules(), Script(2.0, daily=(21_000,)))
    assert (decision.verdict, look_days(decision)) == ("ship", days(16, 37))
    assert decision.looks[-1].bound == pytest.approx(1.96, abs=1e-3)


def test_before_any_look_the_sentence_gives_its_date():
    decision = judge(rules(), CLOSE, on=1)
    assert (decision.verdict, decision.next_look) == ("continue", day(16))
    assert "Wednesday 21 January 2026" in decision.why


def test_a_later_stop_adds_no_look_and_lowers_no_bound():
    stopped, lucky = rules(stop=day(21.5)), Script(2.5)
    waiting = judge(stopped, lucky, on=22.5)
    assert (waiting.verdict, waiting.next_look) == ("continue", day(23))
    decision = judge(stopped, lucky)
    assert decision.verdict == "inconclusive"
    assert decision.looks == judge(rules(), lucky, on=23).looks
    assert judge(replace(stopped, planned_stop=day(21.5)), lucky).verdict == "ship"


@pytest.mark.parametrize("planned", [None, day(3)])
def test_a_stop_before_the_first_look_is_inconclusive(planned):
    decision = judge(rules(stop=day(3), planned_stop=planned), Script(9), on=3)
    assert (decision.verdict, decision.looks) == ("inconclusive", [])
    assert "7 days" in decision.why


def test_a_test_that_nobody_enters_ends_with_its_plan():
    empty = Script(daily=())
    assert [judge(rules(), empty, on).verdict for on in (36, 37)] == ["continue", "inconclusive"]


def test_a_pause_under_way_leaves_the_looks_at_those_who_entered_before_it():
    decision = judge(rules(pauses=paused(10)), CLOSE)
    assert (decision.verdict, decision.next_look) == ("continue", None)
    assert look_days(decision) == days(16, 19)
    assert "while it is paused" in decision.why


@settings(max_examples=15)
@given(st.integers(16, 36), st.floats(0, 10), st.floats(0, 10))
def test_no_later_pause_or_stop_changes_a_past_look(today, until, length):
    past = judge(rules(), CLOSE, on=today).looks
    for edit in ({"pauses": paused(today + until, today + until + length)}, {"stop": day(today)}):
        assert judge(rules(**edit), CLOSE).looks[: len(past)] == past


@pytest.mark.parametrize(("plan", "last"), [({}, 51), ({"planned_users": 21_000, "days": 90}, 37)])
def test_the_last_look_waits_for_a_longer_guardrail(plan, last):
    def measure(self, metrics, subset):
        # The guardrail sits on its margin of 0, and so is never decided.
        return {m: Script(3 * (m == "clicks"))(self.at).measure([m], subset)[m] for m in metrics}

    guarded = rules(guardrails=(replace(RETENTION, margin=0),), **plan)
    decision = judge(guarded, Script(answers={"measure": measure}))
    assert (decision.verdict, look_days(decision)) == ("inconclusive", days(16, last))
    assert len({(look.users, look.bound) for look in decision.looks[-15:]}) == 1


def test_a_better_arm_waits_for_users_who_are_mature_for_its_guardrail():
    guarded = rules(guardrails=(RETENTION,))
    waiting = judge(guarded, Script(9), on=23)
    assert (waiting.verdict, waiting.guardrails[0].status) == ("continue", "undecided")
    decision = judge(guarded, Script(9))
    assert (decision.verdict, decision.guardrails[0].status) == ("ship", "holds")


@pytest.mark.parametrize(
    ("primary", "wait", "looks"),
    [
        (REVENUE, lambda today: 20, days(34, 55)),
        (REVENUE, lambda today: 1, days(16, 37)),
        (REVENUE, lambda today: 12 * (today > 18), days(16, 18) + days(29, 47)),
        (Criterion("clicks"), lambda today: 20, days(16, 37)),
    ],
)
def test_money_waits_for_refunds(primary, wait, looks):
    script = Script(1.9, answers={"refund_wait": lambda self: timedelta(days=wait(self.day))})
    assert look_days(judge(rules(primary=primary), script)) == looks


@pytest.mark.parametrize(
    "daily",
    [(750,) * 28, (100,) * 7 + (400,) * 7 + (1250,) * 14, tuple(range(50, 1450, 50))],
    ids=["steady", "a ramp", "steady growth"],
)
def test_as_traffic_grows_the_bounds_keep_their_alpha_and_their_power(daily):
    looks = judge(rules(), Script(1.9, daily=daily)).looks
    users, bounds = np.array([(look.users, look.bound) for look in looks]).T
    steps = np.random.default_rng(0).normal(size=(200_000, 22)) * np.diff(users, prepend=0) ** 0.5
    z = steps.cumsum(axis=1) / users**0.5
    assert (np.abs(z) >= bounds).any(axis=1).mean() == pytest.approx(0.05, abs=0.0015)
    # A fixed test finds this effect 80% of the time. Spending by days alone would find under 76%.
    assert (z + 2.8 * (users / users[-1]) ** 0.5 >= bounds).any(axis=1).mean() > 0.77
