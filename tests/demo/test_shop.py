from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from armwise.model.columns import to_table
from armwise_service.demo.scenario import DemoScenario
from armwise_service.demo.shop import Shop
from armwise_service.demo.true_values import WINDOW_DAYS, true_values

NOW = datetime(2026, 3, 4, 12, tzinfo=UTC)


def test_the_truth_is_what_the_simulated_shoppers_do_on_average():
    shop, rng = Shop(seed=3, users=5), np.random.default_rng(0)
    slates = dict.fromkeys(shop.users, shop.items[::24])
    windows = []
    for user, items in [*slates.items()] * 3000:
        visits = 1 + rng.binomial(WINDOW_DAYS - 1, shop.return_chance(user, items))
        did = Counter()
        for outcome in (shop.visit(user, items, rng) for _ in range(visits)):
            credited = [item for item in outcome.bought if item in outcome.clicked]
            did["clicks"] += len(outcome.clicked)
            did["revenue"] += shop.prices[shop.positions(outcome.bought)].sum()
            did["attributed_revenue"] += shop.prices[shop.positions(credited)].sum()
        windows.append(did | Counter(uptake=did["clicks"] > 0, conversion=did["revenue"] > 0))
    truth = true_values(shop, slates)
    for name in ("clicks", "revenue", "attributed_revenue", "uptake", "conversion"):
        values = np.array([window[name] for window in windows], float)
        error = values.std() / len(values) ** 0.5
        assert values.mean() == pytest.approx(truth[name], abs=3.5 * error), name


def test_a_seed_fixes_the_history_and_none_of_it_lies_ahead():
    first, again, other = (
        to_table(list(DemoScenario(seed, 200, NOW).history())) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert max(first["time"].to_pylist()) < NOW


def test_a_later_hour_only_adds_to_the_history():
    earlier = list(DemoScenario(1, 200, NOW).history())
    later = list(DemoScenario(1, 200, NOW + timedelta(days=3, hours=5)).history())
    assert earlier == [event for event in later if event.time < NOW] != later
