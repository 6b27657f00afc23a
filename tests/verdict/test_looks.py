"""What a look concludes from its z, from later users and from futility."""

import math
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from armwise.model.experiment import Experiment
from armwise.stats import Moments
from armwise.verdict import Criterion, Rules, decide_fixed
from tests.verdict.cases import START, Script, arms_with, day, judge, look_days, one_look, rules

THREE = ("old", "b", "c")
# The first look has all the users, and so a fixed test's bound.
AT_ONCE = {"planned_users": 100}


def ending(decision):
    return decision.verdict, look_days(decision)[-1]


@pytest.mark.parametrize(("z", "verdict"), [(4.4, "ship"), (2.5, "ship"), (-3, "keep_control")])
def test_the_first_look_past_its_bound_decides(z, verdict):
    decision = judge(rules(), Script(z))
    assert (decision.verdict, decision.next_look) == (verdict, None)
    assert decision.arm == ("new" if verdict == "ship" else None)
    *earlier, last = decision.looks
    assert all(look.bound > abs(z) for look in earlier)
    assert last.bound < abs(z) == pytest.approx(abs(last.z["new"]), abs=0.005)
    assert decision.looks[0].bound == pytest.approx(4.3326, abs=1e-4)
    assert (last.effects["new"].diff_ci[0] > 0) == (verdict == "ship")


def test_a_verdict_stands_whatever_later_looks_would_show():
    assert ending(judge(rules(), Script(lambda today, _: 5 if today == 16 else -9))) == ("ship", 16)


def test_where_lower_is_better_a_fall_ships():
    faster = rules(primary=Criterion("clicks", better="lower"))
    fall, rise = (judge(faster, Script(z), on=16) for z in (-5, 5))
    assert (fall.verdict, rise.verdict) == ("ship", "keep_control")
    assert "(measured: 9.8% lower)" in fall.why
    assert (len(fall.harm), len(rise.harm)) == (0, 1)


@pytest.mark.parametrize(
    ("b", "c", "verdict", "arm"),
    [
        (2.1, 0, "inconclusive", None),
        (2.3, 4, "ship", "c"),
        (3, -4, "ship", "b"),
        (-3, 0, "inconclusive", None),
        (-3, -3, "keep_control", None),
    ],
)
def test_several_arms_share_alpha(b, c, verdict, arm):
    decision = judge(rules(THREE, **AT_ONCE), Script({"b": b, "c": c}, arms=THREE))
    assert (decision.verdict, decision.arm) == (verdict, arm)
    assert decision.looks[0].bound == pytest.approx(2.2414, abs=1e-4)


# On day 16, 5,250 users an arm are in the first group and 6,750 in the later one. A first z of 5
# is a lift of 9.3% over the arms' mean, and clearly above a later one with a z under 3.0.
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("later", "held"), [(None, False), (1.1, False), (0.9, True), (-3, True)])
def test_later_users_must_lean_the_verdicts_way(sign, later, held):
    decision = judge(rules(), Script(5 * sign, later=later and later * sign), on=16)
    assert (decision.verdict == "continue") == held
    assert decision.looks[0].held_back == ["later_users"] * held
    assert ("entered later" in decision.why) == held


@pytest.mark.parametrize(("later", "verdict"), [(-0.9, "ship"), (-1.1, "continue")])
def test_a_few_later_users_object_only_if_their_lift_is_clearly_lower(later, verdict):
    # Their lift's error is 14%, so it must be 23 points below the first group's 9%.
    few = Script(5, later=later, daily=(750,) * 7 + (100,))
    assert judge(rules(), few, on=16).verdict == verdict


def test_later_users_who_disagree_to_the_end_leave_no_verdict_and_no_forecast():
    decision = judge(rules(), Script(9, later=-2))
    assert (*ending(decision), decision.forecast) == ("inconclusive", 37, {})
    assert "entered later" in decision.why


@pytest.mark.parametrize(
    ("daily", "border"),
    [((750,) * 28, 7), ((9000,) + (100,) * 27, 7), ((50,) * 7 + (1000,) * 21, 12)],
    ids=["steady", "early", "a canary week"],
)
def test_the_first_group_is_a_week_or_a_quarter_of_the_expected_users(daily, border):
    first_groups = []
    judge(rules(), Script(lambda _, subset: first_groups.append(subset) or 9, daily=daily), on=16)
    assert max(subset.entered_by for subset in first_groups if subset.entered_by) == day(border)


@pytest.mark.parametrize("z", [-0.9, 0.2, 0.3, 1, 1.5])
def test_a_test_ends_for_futility_once_z_is_under_the_bound(z):
    def bound(t):
        return 1.96 * math.sqrt(t) - 1.645 * math.sqrt(1 - t)

    entry_days = next(n for n in range(14, 28) if z < bound(n / 28))
    decision = judge(rules(), Script(z))
    assert ending(decision) == ("inconclusive", entry_days + 9)
    assert "no gain is likely" in decision.why


@pytest.mark.parametrize(
    ("z", "end"),
    [(-1.1, ("inconclusive", 33)), (-1.9, ("inconclusive", 37)), (-2.2, ("keep_control", 36))],
)
def test_futility_waits_while_an_arm_may_still_be_called_worse(z, end):
    assert ending(judge(rules(), Script(z))) == end


@pytest.mark.parametrize(("b", "c", "last"), [(0, 0, 23), (0, -1.5, 23), (0, 2.2, 37)])
def test_futility_needs_every_treatment(b, c, last):
    script = Script({"b": b, "c": c}, arms=THREE)
    assert ending(judge(rules(THREE), script)) == ("inconclusive", last)


def test_futility_waits_for_half_of_the_expected_users():
    ramp = Script(0, daily=(100,) * 14 + (1000,) * 30)
    assert ending(judge(rules(), ramp)) == ("inconclusive", 30)


def test_futility_waits_while_later_users_do_clearly_better():
    assert ending(judge(rules(), Script(0, later=4))) == ("inconclusive", 37)


@pytest.mark.parametrize(
    ("control", "treatments"), [("old", ("new",)), ("nothing", ("old", "new"))]
)
def test_holdouts_and_closed_arms_cannot_ship(control, treatments):
    arms = [{"name": "old"}, {"name": "new"}, {"name": "nothing", "holdout": True}]
    arms.append({"name": "closed", "weight": 0})
    experiment = msgspec.convert({"key": "k", "control": control, "arms": arms}, Experiment)
    assert Rules.from_plan(experiment).treatments == treatments


def test_with_only_a_holdout_to_compare_nothing_is_kept_or_shipped():
    assert judge(rules(treatments=()), Script(-9)).verdict == "inconclusive"


def test_an_empty_arm_is_invalid_at_once():
    one_sided = Script(answers={"users": lambda *_: {"old": 5000, "new": 0}})
    decision = judge(rules(), one_sided, on=1)
    assert (decision.verdict, decision.next_look) == ("invalid", None)


def test_a_wrong_split_at_a_look_or_now_never_ships():
    right = {"clicks": arms_with(5000, new=9)}
    wrong = {"clicks": right["clicks"] | {"old": Moments.from_summary(6000, 10, 100)}}
    for look, now in ((wrong, right), (right, wrong)):
        decision = one_look(rules(), look, now=now)
        assert (decision.verdict, decision.arm, decision.forecast) == ("invalid", None, {})


def test_a_blind_decision_is_the_same_whichever_arm_leads_or_is_held_back():
    guarded = rules(blind=True, guardrails=(Criterion("visits", margin=0.5),))
    up, down, held = (judge(guarded, s, on=20) for s in (Script(2), Script(-2), Script(9, -2)))
    assert (
        len(
            {
                (denom.why, denom.next_look, str(denom.looks), str(denom.guardrails))
                for denom in (up, down, held)
            }
        )
        == 1
    )
    assert held.looks[0].z is held.looks[0].effects is msgspec.UNSET
    assert (held.looks[0].held_back, held.guardrails, held.forecast) == ([], [], {})


@pytest.mark.parametrize("from_day", [16, 18.5])
def test_a_wrong_split_does_not_unblind(from_day):
    def users(self, subset):
        return {"old": 9000, "new": 9000 if self.day < from_day else 5000}

    decision = judge(rules(blind=True), Script(2, answers={"users": users}), on=18.5)
    assert decision.verdict == "invalid"
    assert {look.z for look in decision.looks} == {msgspec.UNSET}


def test_a_verdict_or_an_unblinding_shows_z():
    blind = rules(blind=True)
    assert judge(blind, Script(5), on=16).looks[0].z
    assert judge(replace(blind, unblinded=day(16)), Script(1), on=16).looks[0].z
    assert judge(replace(blind, unblinded=day(17)), Script(1), on=16).looks[0].z is msgspec.UNSET


def test_history_decides_where_the_plain_effect_cannot():
    rng = np.random.default_rng(0)
    before, noise = rng.normal(10, 10, 20_000), rng.normal(0, 1, (2, 20_000))
    after = {"old": before + noise[0], "new": before + noise[1] + 0.1}
    for history, verdict in ((None, "inconclusive"), (before, "ship")):
        arms = {
            arm: Moments.from_arrays(numer, numer_covariate=history) for arm, numer in after.items()
        }
        assert one_look(rules(**AT_ONCE), {"clicks": arms}).verdict == verdict


@pytest.mark.parametrize(
    ("ones", "verdict"), [(1100, "ship"), (1900, "ship"), (1000, "continue"), (900, "keep_control")]
)
def test_interleaving_judges_one_preference_per_user(ones, verdict):
    scores = Moments.from_arrays(np.where(np.arange(2000) < ones, 1, -1))
    paired = rules(primary=Criterion("preference"), paired=True)
    decision = one_look(paired, {"preference": {"new": scores}})
    assert decision.verdict == verdict
    assert ("split test" in decision.why) == (verdict == "ship")


@pytest.mark.parametrize(
    ("b", "c", "verdict"),
    [(2.1, 0, "inconclusive"), (2.3, 0, "ship"), (-2.3, -2.0, "keep_control")],
)
def test_a_finished_test_is_judged_by_holm(b, c, verdict):
    arms = arms_with(9000, b=b, c=c)
    assert decide_fixed(Criterion("clicks"), "old", arms, at=START).verdict == verdict
    invalid = decide_fixed(Criterion("clicks"), "old", arms, at=START, ratio_ok=False)
    assert invalid.verdict == "invalid"
