"""The exact expected value of each metric in the simulated shop, by arm."""

from collections.abc import Mapping, Sequence

import numpy as np

from armwise_service.demo.shop import BUY_AFTER_CLICK, Shop

WINDOW_DAYS = 7

# User -> the slate that an arm shows them on every visit; empty in a holdout.
Slates = Mapping[str, Sequence[str]]


def true_values(shop: Shop, slates: Slates) -> dict[str, float]:
    """What each metric tends to over whole windows if every one of these users gets their slate."""
    rows = [_expected(shop, user, items) for user, items in slates.items()]
    means = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    if shown := means.pop("shown"):
        means["ctr"] = means["clicks"] / shown
    return means


def bought_anyway(arm: Mapping[str, float], holdout: Mapping[str, float]) -> float:
    """The share of an arm's attributed revenue that is no gain over showing nothing."""
    return 1 - (arm["revenue"] - holdout["revenue"]) / arm["attributed_revenue"]


def _expected(shop: Shop, user: str, items: Sequence[str]) -> dict[str, float]:
    back = shop.return_chance(user, items)
    visits = 1 + (WINDOW_DAYS - 1) * back

    def at_least_once(not_in_a_visit: float) -> float:
        return 1 - not_in_a_visit * (1 - back + back * not_in_a_visit) ** (WINDOW_DAYS - 1)

    shown = shop.positions(items)
    tempted, wants = shop.temptations(user, items), shop.wants(user)
    persuaded = tempted * BUY_AFTER_CLICK
    return {
        "conversion": at_least_once((1 - wants.sum()) * (1 - persuaded).prod()),
        "revenue": visits * (wants @ shop.prices + persuaded @ shop.prices[shown]),
        "attributed_revenue": visits * ((wants[shown] + persuaded) @ shop.prices[shown]),
        "shown": visits * len(items),
        "clicks": visits * shop.click_chances(user, items).sum(),
        "uptake": at_least_once((1 - wants[shown].sum()) * (1 - tempted).prod()),
        "retention_d1": back,
        "retention_w1": 1 - (1 - back) ** 7,
        "satisfaction": 1 + 4 * shop.praise_chance(user, items),
    }
