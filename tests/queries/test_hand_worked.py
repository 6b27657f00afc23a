"""Every metric on a log of four users, with each value worked out by hand."""

from math import log2, sqrt

import pytest

from armwise.metrics.catalogue import catalogue
from tests.support.logs import (
    MINUTE,
    click,
    event,
    exposure,
    identify,
    impression,
    means,
    purchase,
    report_of,
    sizes,
)

SHOES = {"item": "sandal", "category": "shoes", "price": 20}


def line(item, price, category, quantity=1):
    return {"item": item, "price": price, "category": category, "quantity": quantity}


EVENTS = [
    # ann: two slates, three clicks on two of their items, one order that is partly refunded.
    event("rating", "ann", -100, item="old", value=2),
    exposure("ann", "a", 0),
    impression("ann", 0, "r1", "pqr", latency_ms=10, predictions=[5, 3, 1], anchor=SHOES),
    click("ann", MINUTE, "q", "r1"),
    click("ann", 2 * MINUTE, "q", "r1"),
    impression("ann", 1, "r2", "pst", latency_ms=30, fallback=True),
    click("ann", 1.1, "p"),
    purchase("ann", 1.5, order="o1", lines=[line("p", 30, "shoes", 2), line("z", 40, "hats")]),
    event("refund", "ann", 20, order="o1", value=10),
    event("rating", "ann", 2, item="r", value=5),
    event("survey", "ann", 2, value=6),
    event("survey", "ann", 3, value=10),
    # bob: one slate, and a click on another list.
    exposure("bob", "a", 1),
    impression("bob", 1, "r3", "pq", latency_ms=50),
    click("bob", 2, "p", experiment="search"),
    event("visit", "bob", 9),
    # cat: browses under a cookie and buys twice under her account.
    event("rating", "cat", -1, item="old", value=4),
    exposure("cookie", "b", 0),
    impression("cookie", 0, "r4", "uvw", latency_ms=20, predictions=[4, 4, 2], anchor=SHOES),
    click("cookie", MINUTE, "u", "r4"),
    identify("cat", "cookie", 2),
    purchase("cat", 2, order="o2", lines=[line("u", 15, "hats")]),
    purchase("cat", 3, 25, order="o3"),
    event("rating", "cat", 3, item="w", value=3),
    event("survey", "cat", 3, value=4),
    # dan: is shown nothing, and signs up.
    exposure("dan", "b", 2),
    purchase("dan", 3, goal="signup"),
]

# Relevant to ann's first slate are p, q, r and z, found at ranks 1, 2 and 3; to her second p, r and
# z, found at rank 1. Bob's has p, at rank 1. Cat's has u, at rank 1.
EXPECTED = {
    "ctr": [2 / 8, 1 / 3],
    "clicks": [3 / 2, 1 / 2],
    "clicks_all": [4 / 2, 1 / 2],
    "uptake": [1 / 2, 1 / 2],
    "purchase_uptake": [1 / 2, 1 / 2],
    "conversion": [1 / 2, 1 / 2],
    "conversion:signup": [0, 1 / 2],
    "revenue": [90 / 2, 40 / 2],
    "revenue_capped": [(40 + 0.99 * 50) / 2, 40 / 2],
    "order_value": [90, 20],
    "cross_sell": [0, 1 / 2],
    "up_sell": [1 / 2, 0],
    "attributed_revenue": [60 / 2, 0],
    "satisfaction": [8, 4],
    "response_rate": [1 / 2, 1 / 2],
    # The one earlier rating that counts is ann's: cat's account was not known when she entered.
    "rating": [5 - (2 + 5 * 2) / 6, 3 - (5 * 2) / 5],
    # Before the start only cat had liked an item, and it was never shown.
    "novelty": [0, 0],
    "popularity": [0, 0],
    "long_tail": [1, 1],
    "retention_d1": [1 / 2, 1 / 2],
    "retention_w1": [1 / 2, 0],
    "latency_ms": [30, 20],
    "latency_p95": [48, 20],
    "fallback_rate": [1 / 3, 0],
    "precision@3": [((3 / 3 + 1 / 3) / 2 + 1 / 3) / 2, 1 / 3],
    "recall@3": [((3 / 4 + 1 / 3) / 2 + 1) / 2, 1],
    "hit_rate@3": [1, 1],
    "mrr@3": [1, 1],
    "map@3": [((3 / 4 + 1 / 3) / 2 + 1) / 2, 1],
    "ndcg@3": [((1 + 1 / (1 + 1 / log2(3) + 1 / 2)) / 2 + 1) / 2, 1],
    "mae": [4, 1],
    "rmse": [4, 1],
    "reversals": [1, 0],
}


@pytest.fixture(scope="module")
def made():
    return report_of(EVENTS, day=20.5, plan={"cutoff": 3})


@pytest.mark.parametrize("name", EXPECTED)
def test_value(made, name):
    assert means(made, name) == pytest.approx(EXPECTED[name])


def test_no_metric_of_the_catalogue_goes_unchecked(made):
    names = {metric.name for metric in catalogue(3)} | {"conversion:signup"}
    assert set(made.metrics) == names - {"diversity"} == set(EXPECTED) | {"coverage", "gini"}
    # test_items.py has it.
    assert list(made.left_out) == ["diversity"]


def test_users_count_for_a_mean_of_their_own_only_if_they_have_one(made):
    assert sizes(made, "ctr") == sizes(made, "revenue") == [2, 2]
    assert sizes(made, "ndcg@3") == sizes(made, "coverage") == [2, 1]
    assert sizes(made, "satisfaction") == [1, 1]


def test_a_slate_scores_by_the_ranks_of_what_was_liked_after_it():
    events = [
        exposure("ann", "a"),
        impression("ann", 1, "r1", "pqrqs", predictions=[1, 2, 3, 4, 5]),
        impression("ann", 5, "r2", "pq"),
        click("ann", 0.5, "p"),
        click("ann", 2, "q", "r1"),
        event("rating", "ann", 3, item="r", value=2),
        event("rating", "ann", 3, item="s", value=4),
        event("rating", "ann", 4, item="unshown", value=5),
    ]
    made = report_of(events)
    ideal = 1 + 1 / log2(3) + 1 / log2(4)
    # The second slate has nothing relevant, and halves each score.
    expected = {
        "precision@10": 2 / 10 / 2,
        "recall@10": 2 / 3 / 2,
        "hit_rate@10": 1 / 2,
        "mrr@10": 1 / 2 / 2,
        "map@10": (1 / 2 + 2 / 5) / 3 / 2,
        "ndcg@10": (1 / log2(3) + 1 / log2(6)) / ideal / 2,
        "rmse": sqrt((1 + 1) / 2),
    }
    assert {name: means(made, name)[0] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("ann", ["ann", "a'n\0n' OR '😀"])
def test_coverage_and_gini_compare_equal_numbers_of_slates(ann):
    events = [
        *(exposure(ann, "a"), exposure("bob", "b")),
        *(impression(ann, day, f"a{day}", items) for day, items in enumerate(["pq", "pq", "st"])),
        *(impression("bob", day, f"b{day}", items) for day, items in enumerate(["pq", "pr"])),
        click("stranger", 1, "u"),
    ]
    made = report_of(events)
    assert means(made, "coverage") == pytest.approx([2 / 6, 3 / 6])

    def gini(counts):
        return sum(abs(x - y) for x in counts for y in counts) / (2 * len(counts) * sum(counts))

    assert means(made, "gini") == pytest.approx(
        [gini([2, 2, 0, 0, 0, 0]), gini([2, 1, 1, 0, 0, 0])]
    )
    assert means(report_of(events, plan={"catalogue_size": 10}), "coverage") == [0.2, 0.3]
