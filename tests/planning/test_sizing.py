from datetime import timedelta

import pytest
from statsmodels.stats.power import NormalIndPower
from statsmodels.stats.proportion import samplesize_proportions_2indep_onetail

from armwise.errors import InputError
from armwise.planning import size
from tests.planning.cases import SATURDAY, setup


def day(number):
    return SATURDAY + timedelta(days=number)


# The rule's own cost is measured by simulation, in test_simulation.py.
@pytest.mark.parametrize(("arms", "cost"), [(2, 1.076), (4, 1.054)])
def test_a_share_needs_somewhat_more_users_than_statsmodels_gives_a_fixed_test(arms, cost):
    each = samplesize_proportions_2indep_onetail(0.005, 0.05, 0.8, alpha=0.05 / (arms - 1))
    found = size(*setup("5%", weights=[1] * arms), lift=0.1)
    assert found.users == pytest.approx(cost * arms * each, rel=0.002)


def test_so_does_a_mean():
    each = NormalIndPower().solve_power(0.003 / 21, alpha=0.05, power=0.8)
    found = size(*setup("3:21", primary="revenue"), lift=0.001)
    assert found.users == pytest.approx(1.076 * 2 * each, rel=0.002)


def test_so_does_a_preference_among_the_users_who_give_credit():
    voters = NormalIndPower().solve_power(0.02, alpha=0.05, power=0.8, ratio=0)
    found = size(*setup("25%", design="interleave"), lift=0.02)
    assert found.users == pytest.approx(1.076 * voters / 0.25, rel=0.002)


@pytest.mark.parametrize(
    ("primary", "baseline", "lift"),
    [("conversion", "0.2", 0.03), ("revenue", "3:21", 0.2), ("latency_ms", "40:30", -0.02)],
)
def test_the_users_for_a_lift_detect_that_lift(primary, baseline, lift):
    case = setup(baseline, primary=primary)
    needed = size(*case, lift=lift).users
    assert size(*case, users=needed).lift == pytest.approx(lift, rel=1e-3)


def test_guardrails_raise_the_users_until_shipping_has_the_power():
    found = size(*setup("5%", "clicks_all=2:4", guardrails={"clicks_all": 0.04}), lift=0.1)
    primary, guardrail = found.metrics
    assert found.users > guardrail.users > primary.users
    assert primary.power * guardrail.power == pytest.approx(0.8, abs=0.001)


def test_a_guardrail_that_matures_later_takes_no_more_users_but_delays_the_verdict():
    def planned(metric):
        case = setup("5%", f"{metric}=30%", guardrails={metric: 0.05})
        return size(*case, lift=0.1, users=28_000, daily_users=1000, start=SATURDAY)

    sooner, later = planned("uptake"), planned("retention_w2")
    assert later.metrics[1].users == sooner.metrics[1].users
    assert (sooner.verdict_by, later.verdict_by) == (day(28 + 7 + 2), day(28 + 21 + 2))


def test_an_uneven_split_on_a_skewed_metric_needs_enough_users_for_the_skew_rule():
    found = size(*setup("3:21", primary="revenue", weights=(95, 5)), lift=0.5)
    assert found.metrics[0].reason
    assert found.arms["arm 1"] > (14 * 0.9 / 0.05) ** 2  # a gamma's skewness is 2 × sd ÷ mean


@pytest.mark.parametrize(("users", "days"), [(28_000, 28), (28_001, 29), (2000, 7), (90_000, 90)])
def test_the_last_look_takes_whole_days_of_users_once_they_are_mature_and_settled(users, days):
    found = size(*setup("5%", traffic=0.5), users=users, daily_users=2000, start=SATURDAY)
    assert found.verdict_by == day(days + 7 + 2)
    assert (found.last_look.users, found.last_look.cut_short_by) == (1000 * days, None)
    assert found.last_look.power >= found.power


@pytest.mark.parametrize("days", [3, 14, 120])
def test_with_only_the_pace_it_says_what_the_plans_days_can_find(days):
    found = size(*setup("5%", days=days), daily_users=1000, start=SATURDAY)
    assert (found.sized_by, found.users, found.verdict_by) == ("days", 1000 * days, day(days + 9))
    assert found.lift == found.by_days.lift == size(*setup("5%"), users=1000 * days).lift
    assert found.power == pytest.approx(0.8)


@pytest.mark.parametrize(("stop", "days", "cause"), [(None, 90, "longest_plan"), (37, 30, "stop")])
def test_users_that_do_not_fit_are_told_from_those_that_the_test_gets(stop, days, cause):
    found = size(*setup("5%", stop=stop and day(stop)), lift=0.1, daily_users=300, start=SATURDAY)
    assert found.users == size(*setup("5%"), lift=0.1).users
    assert (found.last_look.cut_short_by, found.last_look.users) == (cause, 300 * days)
    assert found.last_look.power == size(*setup("5%"), lift=0.1, users=300 * days).power
    assert found.verdict_by == day(days + 9)


def test_a_stop_takes_more_users_from_a_guardrail_with_a_longer_period():
    def planned(**fields):
        case = setup("5%", "retention_w2=30%", guardrails={"retention_w2": 0.05}, **fields)
        return size(*case, daily_users=2000, start=SATURDAY)

    stopped = planned(stop=day(35))
    assert (stopped.users, stopped.last_look.cut_short_by) == (56_000, "stop")
    assert stopped.metrics[1].power == pytest.approx(planned(days=14).metrics[1].power, abs=0.015)
    assert stopped.verdict_by == day(37)


def test_the_plan_supplies_what_is_not_given():
    assert size(*setup("5%", expected_lift=0.1, users=500)).lift == 0.1
    assert size(*setup("5%", users=5000)).users == 5000


@pytest.mark.parametrize(
    ("baselines", "plan", "options", "message"),
    [
        (["5"], {}, {"lift": 0.1}, "share between 0 and 1"),
        (["0,05"], {}, {"lift": 0.1}, "MEAN"),
        (["nan"], {}, {"lift": 0.1}, "MEAN"),
        (["5%", "revenue=3:21"], {}, {"lift": 0.1}, "the plan judges conversion"),
        (["3"], {"primary": "revenue"}, {"lift": 0.1}, "revenue=MEAN:SD"),
        ([], {}, {"lift": 0.1}, "conversion has no baseline"),
        (["5%"], {}, {}, "--lift"),
        (["5%"], {}, {"lift": 0}, "the lift is 0"),
        (["40:30"], {"primary": "latency_ms"}, {"lift": 0.1}, "lower latency_ms is better"),
        (["50%"], {}, {"lift": 5}, "past 100%"),
        (["5%"], {}, {"lift": 1e-9}, "larger lift"),
        (["5%"], {}, {"lift": 0.1, "power": 80}, "power is 80"),
        (["5%"], {}, {"lift": 0.1, "daily_users": 0}, "--daily-users"),
        (["5%"], {}, {"lift": 0.01, "daily_users": 1}, "century"),
        (["5%"], {}, {"users": 10}, "too few"),
        (["5%", "uptake=0.3"], {"guardrails": {"uptake": 0}}, {"lift": 0.1}, "wider margin"),
        (["5%"], {"stop": day(7)}, {"lift": 0.1, "start": SATURDAY}, "`stop` leaves nobody"),
        (["5%"], {}, {"daily_users": 0.01}, "too few"),
        (["25%"], {"design": "interleave"}, {"lift": 4}, "the preference is 4"),
        (["25%"], {"design": "interleave"}, {"lift": -0.1}, "the preference is -0.1"),
        ([], {"design": "interleave"}, {"lift": 0.1}, "users who give any credit"),
        (["5%"], {"weights": (1, 0)}, {"lift": 0.1}, "only the control"),
    ],
)
def test_what_cannot_be_planned_says_why(baselines, plan, options, message):
    with pytest.raises(InputError, match=message):
        size(*setup(*baselines, **plan), **options)
