"""Holdout arms and interleaving."""

import numpy as np
import pytest
from scipy import stats

from tests.support.logs import click, exposure, impression, means, purchase, report_of

TEAMS = ["a", "b", None]


def test_a_holdout_tells_how_much_would_have_been_bought_anyway():
    rng, events, spent = np.random.default_rng(0), [], {"none": [], "b": []}
    for n in range(1000):
        user, arm = f"u{n}", ["none", "b"][n % 2]
        events.append(exposure(user, arm))
        # Three in ten buy anyway, and the list brings one more. All of its buyers click first.
        buys = rng.random() < (0.4 if arm == "b" else 0.3)
        spent[arm].append(10 * buys)
        if arm == "b":
            events += [impression(user, 0, "r", "pq")] + [click(user, 0, "p", "r")] * buys
        events += [purchase(user, 0.5, lines=[{"item": "p", "price": 10}])] * buys
    made = report_of(events, day=8, arms=[{"name": "none", "holdout": True}, "b"])

    found = made.bought_anyway["b"]
    assert found.share == pytest.approx(np.mean(spent["none"]) / np.mean(spent["b"]))
    assert found.interval[0] < 0.75 < found.interval[1]
    resampled = stats.bootstrap(
        list(spent.values()), lambda a, b, axis: a.mean(axis) / b.mean(axis), n_resamples=999, rng=0
    )
    half_width = (found.interval[1] - found.interval[0]) / 2
    assert half_width == pytest.approx(1.96 * resampled.standard_error, rel=0.1)
    for name in ("ctr", "clicks", "ndcg@10", "coverage"):
        assert means(made, name)[0] is None
        assert made.metrics[name].effects["b"].reason == "a holdout arm shows no slates"
    assert means(made, "clicks_all")[0] == 0


def interleaved(user, clicks, day=0, **fields):
    """The user is bucketed to `a`, which means nothing."""
    first = day % 2
    order = [first, 1 - first, 2]
    items, teams = ([values[place] for place in order] for values in ("pqr", TEAMS))
    slate = impression(user, day, f"r{day}", items, **{"teams": teams} | fields)
    return [exposure(user, "a", day), slate, *(click(user, day, i, f"r{day}") for i in clicks)]


def test_only_items_on_which_the_arms_competed_earn_credit():
    events = [
        *interleaved("for b", "qqqr"),
        *interleaved("for a", "p"),
        *interleaved("tied", "pq"),
        *interleaved("tied, then buys b's", "pq"),
        purchase("tied, then buys b's", 1, 5, lines=[{"item": "q"}, {"item": "r"}]),
        *interleaved("buys b's without a click", ""),
        purchase("buys b's without a click", 1, 5, lines=[{"item": "q"}]),
        *interleaved("clicks where they agree", "r"),
        *interleaved("gets a fallback", "p", teams=None, fallback=True),
    ]
    made = report_of(events, design="interleave")
    assert means(made, "preference") == [1 / 4, 2 / 4]
    assert means(made, "preference_clicks") == [1 / 4, 1 / 4]
    assert means(made, "preference_purchases") == [0, 1]
    effect, expected = made.metrics["preference"].effects["b"], stats.ttest_1samp([1, -1, 0, 1], 0)
    assert (effect.diff, effect.p) == pytest.approx((1 / 4, expected.pvalue))
    assert effect.diff_ci == pytest.approx(tuple(expected.confidence_interval()))
    assert "split test" in made.left_out["revenue"]
    assert "revenue" not in made.metrics


@pytest.mark.parametrize(("for_b", "verdict"), [(0.7, "ship"), (0.3, "keep_control")])
def test_the_preference_decides_at_the_same_looks(for_b, verdict):
    rng = np.random.default_rng(1)
    events = [
        e for n in range(400) for e in interleaved(f"u{n}", "pq"[rng.random() < for_b], day=n % 4)
    ]
    assert report_of(events, day=16, design="interleave").decision.verdict == verdict
    if verdict == "ship":
        early = report_of(events, day=8, design="interleave", plan={"blind": True})
        assert early.metrics["preference"].pooled.mean is None
        assert not early.metrics["preference"].effects
