import itertools
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from armwise_service.assignment.bucketing import arm_ranges, bucket, choose
from armwise_service.assignment.visitor import Visitor
from tests.assignment.helpers import NOW, cookie_cats_users, growthbook_arms, running
from tests.support.needs import dataset

USERS = [f"user-{n}" for n in range(4000)]


def enrolled_arms(assigner, users):
    """Each user's arm, or None for one who is left out."""
    assignments = (assigner.assign(Visitor.of(user), NOW) for user in users)
    return [a.arm.name if a.enrolled else None for a in assignments]


@pytest.fixture(scope="module")
def vectors():
    return json.loads((dataset("growthbook_hash") / "cases.json").read_text())


def test_growthbooks_hash_vectors_pass(vectors):
    cases = [case for case in vectors["hash"] if case[2] == 2]
    assert len(cases) >= 7
    assert [bucket(seed, user) for seed, user, _, _ in cases] == [case[3] for case in cases]


def test_growthbooks_range_vectors_pass_where_it_does_not_replace_bad_settings(vectors):
    checked = 0
    for name, (count, traffic, weights), expected in vectors["getBucketRange"]:
        weights = weights or [1 / count] * count
        if 0 <= traffic <= 1 and len(weights) == count and abs(sum(weights) - 1) < 0.01:
            assert arm_ranges(weights, traffic) == [pytest.approx(r) for r in expected], name
            checked += 1
    assert checked >= 7
    for name, place, ranges, expected in vectors["chooseVariation"]:
        assert choose(place, ranges) == (None if expected == -1 else expected), name


def test_ids_hash_by_utf16_code_units():
    users = ["user-1", "josé", "用户1", "u😀"]
    assert [bucket("seed", user) for user in users] == [0.4232, 0.5199, 0.4469, 0.5964]


def test_every_cookie_cats_player_gets_growthbooks_arm():
    users = cookie_cats_users()
    assert len(users) == 90_189
    arms = [{"name": "a", "weight": 5}, {"name": "b", "weight": 3}, {"name": "c", "weight": 2}]
    assigner = running("gate", arms=arms, traffic=0.8)
    assert enrolled_arms(assigner, users) == growthbook_arms(assigner.experiment, users)


@given(st.lists(st.text(min_size=1), min_size=1, max_size=20), st.text(min_size=1, max_size=20))
def test_any_id_and_seed_get_growthbooks_arm_in_a_layer_too(users, seed):
    assigner = running("x", seed=seed, layer={"name": seed, "range": [0.2, 0.9]})
    assert enrolled_arms(assigner, users) == growthbook_arms(assigner.experiment, users)


def test_similar_keys_give_independent_arms():
    arms = [enrolled_arms(running(f"exp-{n}"), USERS) for n in range(40)]
    agreements = [sum(map(str.__eq__, *pair)) for pair in itertools.combinations(arms, 2)]
    p = 2 * stats.binom.cdf([min(n, len(USERS) - n) for n in agreements], len(USERS), 0.5)
    assert p.min() > 0.01 / len(p)  # Bonferroni over the 780 pairs
    assert (p < 0.05).mean() < 0.075  # three standard errors over 5%


def test_a_tenth_of_traffic_puts_a_twentieth_in_each_arm():
    counts = Counter(enrolled_arms(running("x", traffic=0.1), map(str, range(200_000))))
    for arm in "ab":
        assert counts[arm] / 200_000 == pytest.approx(0.05, abs=0.002)  # four standard errors


def test_raising_traffic_moves_nobody():
    before, after = (enrolled_arms(running("x", traffic=t), USERS) for t in (0.1, 0.5))
    assert all(old in (None, new) for old, new in zip(before, after, strict=True))
    assert after.count(None) < before.count(None) < len(USERS)


def test_an_arm_of_weight_zero_is_empty_but_can_be_forced():
    arms = [{"name": "a"}, {"name": "qa", "weight": 0}, {"name": "b"}]
    assigner = running("x", arms=arms, overrides={"tester": "qa"})
    assert set(enrolled_arms(assigner, USERS)) == {"a", "b"}
    assert assigner.assign(Visitor.of("tester"), NOW).arm.name == "qa"


def test_experiments_of_one_layer_share_no_user_and_each_splits_evenly():
    left, right = (
        enrolled_arms(running(key, layer={"name": "home", "range": part}), USERS)
        for key, part in (("left", [0, 0.5]), ("right", [0.5, 1]))
    )
    assert all((a is None) != (b is None) for a, b in zip(left, right, strict=True))
    for arms in (left, right):
        assert arms.count("a") / len(USERS) == pytest.approx(0.25, abs=0.027)  # four errors


def test_layers_with_similar_names_are_independent():
    first, second = (
        enrolled_arms(running(name, layer={"name": name, "range": [0, 0.1]}), USERS)
        for name in ("layer1", "layer2")
    )
    in_both = sum(None not in pair for pair in zip(first, second, strict=True))
    assert stats.binomtest(in_both, len(USERS), 0.01).pvalue > 0.001
