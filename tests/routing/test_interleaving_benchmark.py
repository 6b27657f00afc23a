"""A small run of benchmarks/interleaving.py."""

import numpy as np
import pytest

from benchmarks.interleaving import (
    BETTER,
    NO_PREFERENCE,
    Experiments,
    false_preferences,
    population,
)


@pytest.mark.parametrize("market", NO_PREFERENCE, ids=lambda market: market.name)
def test_with_nothing_to_prefer_a_winner_is_named_no_more_often_than_alpha(market):
    runs = 400
    rate = false_preferences(market, 40_000, runs, np.random.default_rng(0))
    assert 0 < rate <= 0.05 + 2 * (0.05 * 0.95 / runs) ** 0.5


def test_interleaving_finds_with_a_fifth_of_the_users_what_a_split_test_misses():
    rng = np.random.default_rng(0)
    people = population(BETTER, 40_000, rng)
    assert np.mean(Experiments(people, "interleave", rng).verdicts(10_000, 100) == "ship") >= 0.8
    assert np.mean(Experiments(people, "split", rng).verdicts(50_000, 100) == "ship") < 0.8
