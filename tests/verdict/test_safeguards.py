import numpy as np
import pytest

from armwise.stats import Moments, effect
from armwise.verdict import Criterion
from tests.verdict import cases
from tests.verdict.cases import arms_with, one_look

VISITS = Criterion("visits", margin=0.05)
LATENCY = Criterion("latency_ms", better="lower", margin=50, absolute=True)
FALLBACK = Criterion("fallback_rate", better="lower", margin=0.1)


def rules(**settings):
    """With 20,000 users an arm, the first look is the last."""
    return cases.rules(**{"planned_users": 40_000} | settings)


def pair(old, new, variance, n=20_000):
    return {arm: Moments.from_summary(n, m, variance) for arm, m in (("old", old), ("new", new))}


def of(old, new):
    return {"old": Moments.from_arrays(old), "new": Moments.from_arrays(new)}


def some(successes, n, value=1.0):
    return (np.arange(n) < successes) * value


@pytest.mark.parametrize(
    ("guardrail", "arms", "status"),
    [
        (VISITS, pair(10, 9.9, 100), "holds"),
        (VISITS, pair(10, 9.6, 100), "undecided"),
        (VISITS, pair(10, 9.2, 100), "broken"),
        (VISITS, pair(-10, -10.1, 100), "holds"),
        (VISITS, pair(-10, -11, 100), "broken"),
        (VISITS, pair(0, 0, 0), "undecided"),
        (VISITS, of(some(900, 20_000), some(0, 20_000)), "broken"),
        (VISITS, {}, "undecided"),
        (LATENCY, pair(80, 120, 900), "holds"),
        (LATENCY, pair(80, 140, 900), "broken"),
        (LATENCY, pair(80, 130, 0), "holds"),
        (LATENCY, pair(80, 131, 0), "broken"),
        (LATENCY, pair(80, 80, 0, n=5), "undecided"),
        (FALLBACK, pair(0, 0, 0), "holds"),
        (FALLBACK, of(some(2, 20_000), some(0, 20_000)), "holds"),
        (FALLBACK, of(some(0, 20_000), some(2, 20_000)), "undecided"),
        (FALLBACK, of(some(0, 20_000), some(200, 20_000)), "broken"),
    ],
)
def test_a_better_arm_ships_only_if_its_guardrail_holds(guardrail, arms, status):
    look = {"clicks": arms_with(20_000, new=5), guardrail.metric: arms}
    decision = one_look(rules(guardrails=(guardrail,)), look)
    assert [result.status for result in decision.guardrails] == [status]
    verdicts = {"holds": "ship", "undecided": "inconclusive", "broken": "keep_control"}
    assert decision.verdict == verdicts[status]
    assert (guardrail.metric in decision.why) == (status != "holds")


def test_an_open_guardrail_waits_for_the_next_look():
    look = {"clicks": arms_with(5000, new=6), "visits": pair(10, 10, 100, n=5000)}
    decision = one_look(rules(guardrails=(VISITS,)), look)
    assert decision.verdict == "continue"
    assert "visits" in decision.why
    assert "22 January" in decision.why


@pytest.mark.parametrize("new", np.linspace(9.6, 9.8, 9))
def test_a_guardrail_holds_just_when_its_interval_clears_the_margin(new):
    look = {"clicks": arms_with(20_000, new=0), "visits": pair(10, new, 100)}
    (result,) = one_look(rules(guardrails=(VISITS,)), look).guardrails
    assert (result.status == "holds") == (result.interval[0] > -0.05)


def test_many_guardrails_share_the_alpha_for_breaking():
    look = {"clicks": arms_with(20_000, new=0), "g0": arms_with(20_000, new=-2.2)}
    for count, verdict in ((1, "keep_control"), (5, "inconclusive")):
        guardrails = tuple(Criterion(f"g{number}") for number in range(count))
        assert one_look(rules(guardrails=guardrails), look).verdict == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ((0, 1000), (50, 1000), "ship"),
        ((0, 1000), (4, 1000), "inconclusive"),
        ((0, 1000), (0, 1000), "inconclusive"),
        ((0, 2), (2, 2), "inconclusive"),
    ],
)
def test_small_counts_are_judged_exactly(old, new, verdict):
    exact = rules(primary=Criterion("conversion", share=True), planned_users=4)
    assert one_look(exact, {"conversion": of(some(*old), some(*new))}).verdict == verdict


@pytest.mark.parametrize(
    "arms",
    [of([1, 1.1, 1.2], [5, 5.1, 5.2]), of([1] * 99, [2] * 99), of([0] * 50, some(5, 50, 30))],
    ids=["three users", "no variance", "five buyers"],
)
def test_too_little_data_gives_no_verdict(arms):
    decision = one_look(rules(planned_users=4), {"clicks": arms})
    assert decision.verdict == "inconclusive"
    assert "enough data" in decision.why


def canary(buyers):
    """Raw revenue on a 95/5 split, where 100 buyers would be the canary's fair share."""
    rng = np.random.default_rng(0)
    old = some(1900, 38_000) * rng.lognormal(3, 1, 38_000)
    new = some(buyers, 2000) * rng.lognormal(3, 0.2, 2000)
    skewed = rules(primary=Criterion("revenue"), weights={"old": 95, "new": 5})
    return one_look(skewed, {"revenue": of(old, new)})


def test_a_small_arm_that_missed_the_big_spenders_is_not_called_worse():
    decision = canary(buyers=100)
    assert decision.looks[0].z["new"] < -4
    assert (decision.verdict, decision.harm) == ("inconclusive", [])
    assert "revenue_capped" in decision.why


def test_a_small_arm_that_is_broken_still_raises_an_alert():
    assert [alert.arm for alert in canary(buyers=3).harm] == ["new"]


def test_harm_is_raised_between_looks_and_while_blind():
    quiet = {"clicks": arms_with(5000, new=0)}
    now = {"clicks": arms_with(9000, new=-4), "latency_ms": pair(80, 300, 900)}
    decision = one_look(rules(blind=True, guardrails=(LATENCY,)), quiet, now=now)
    assert decision.verdict == "continue"
    assert [alert.metric for alert in decision.harm] == ["clicks", "latency_ms"]


def test_where_history_leaves_only_a_skewed_remainder_the_plain_effect_is_judged():
    rng = np.random.default_rng(1)
    arms = {}
    for arm, n in (("old", 38_000), ("new", 2000)):
        before = rng.normal(50, 10, n)
        arms[arm] = Moments.from_arrays(before + some(n // 200, n, 30), numer_covariate=before)
    [look] = one_look(rules(weights={"old": 95, "new": 5}), {"clicks": arms}).looks
    assert look.effects["new"].diff == pytest.approx(arms["new"].value - arms["old"].value)
    assert look.effects["new"].diff_ci is not None


def test_a_few_bots_that_dominate_a_ratio_give_no_verdict():
    rng = np.random.default_rng(2)
    arms = {}
    for arm, bots in (("old", 0), ("new", 3)):
        shown = np.r_[np.full(bots, 10**6), np.full(20_000 - bots, 50)]
        rate = np.where(shown > 50, 0.1, 0.02)
        arms[arm] = Moments.from_arrays(rng.binomial(shown, rate), shown)
    assert effect(*arms.values()).p < 1e-6
    assert one_look(rules(primary=Criterion("ctr")), {"ctr": arms}).verdict == "inconclusive"


def test_a_looks_interval_never_contradicts_its_verdict():
    exact = rules(primary=Criterion("conversion", share=True), planned_users=None)
    verdicts = set()
    for buyers in range(5, 41):
        decision = one_look(exact, {"conversion": of(some(0, 41), some(buyers, 41))})
        verdicts.add(decision.verdict)
        if interval := decision.looks[0].effects["new"].diff_ci:
            assert (interval[0] > 0) == (decision.verdict == "ship")
    assert verdicts == {"continue", "ship"}
