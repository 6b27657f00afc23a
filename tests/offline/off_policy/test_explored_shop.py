"""The simulated shop with bestsellers live, and most of its slates explored."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from random import Random
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from armwise import offline
from armwise.errors import InputError
from armwise.model.arm import Arm
from armwise.model.columns import to_table
from armwise.model.events import Click, Exposure, Identify, Impression
from armwise.model.experiment import Experiment
from armwise.model.plan import Plan
from armwise.offline.recommenders.baselines import Bestsellers
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.recommenders.neighbours import ItemNeighbours
from armwise.queries.source import EventLog
from armwise_service.demo.past_events import past_clicks, reactions
from armwise_service.demo.shop import Shop
from armwise_service.routing.exploring import candidate_count, draw_at_random
from armwise_service.routing.slates import Answer

START = datetime(2026, 3, 2, tzinfo=UTC)
FEED = Experiment(key="feed", control="a", arms=[Arm(name="a"), Arm(name="b")], start=START)
SIZE, VISITS = 5, 12


@pytest.fixture(scope="module")
def shop():
    shop, rng, random = Shop(seed=0, users=1500), np.random.default_rng(0), Random(0)
    events = past_clicks(shop, START, rng)
    train = Interactions.of([click.user for click in events], [click.item for click in events])
    bestsellers, neighbours = Bestsellers(train), ItemNeighbours(train)
    lists, clicked, explored_clicks = defaultdict(dict), set(), 0
    for user in shop.users:
        longer = Answer(bestsellers.recommend(user, candidate_count(SIZE)))
        wants = dict(zip(shop.items, shop.wants(user), strict=True))
        lists["live order"][user] = longer.items
        lists["by taste"][user] = sorted(longer.items, key=wants.get, reverse=True)
        ranked = neighbours.recommend(user, len(shop.items))
        lists["item_neighbours"][user] = sorted(longer.items, key=ranked.index)
        events.append(Exposure(user=user, time=START, experiment="feed", arm="a"))
        for visit in range(VISITS):
            explored = visit >= 4
            slate = (
                draw_at_random(longer, SIZE, random) if explored else Answer(longer.items[:SIZE])
            )
            request, time = f"r{visit}", START + timedelta(hours=1 + visit)
            events.append(impression(user, request, time, slate))
            outcome = shop.visit(user, slate.items, rng)
            events += reactions(shop, user, request, outcome, time)
            clicked |= {(user, item) for item in outcome.clicked if not explored}
            explored_clicks += explored * len(outcome.clicked)
    truth = {
        name: np.mean([shop.click_chances(user, items[:SIZE]) for user, items in own.items()])
        for name, own in lists.items()
    }
    return SimpleNamespace(
        log=log_of(events), lists=lists, clicked=clicked, truth=truth, clicks=explored_clicks
    )


def impression(user, request, time, slate):
    fields = {name: getattr(slate, name) for name in ("items", "candidates", "propensities")}
    return Impression(
        user=user, id=request, time=time, experiment="feed", request=request, **fields
    )


def log_of(events):
    return EventLog(tables=[to_table(events)])


def as_table(lists, length=None):
    rows = [(u, item, n) for u, own in lists.items() for n, item in enumerate(own[:length], 1)]
    return pd.DataFrame(rows, columns=["user", "item", "rank"])


def test_the_interval_holds_the_truth_where_logged_click_ndcg_picks_the_wrong_one(shop):
    assert min(shop.truth, key=shop.truth.get) == "live order"
    runs = {name: as_table(own, SIZE) for name, own in shop.lists.items()}
    clicks = pd.DataFrame(sorted(shop.clicked), columns=["user", "item"])
    by_ndcg = offline.rank(clicks, runs, ["ndcg@5"]).comparisons
    assert [one.better for one in by_ndcg] == ["live order"] * 2

    targets = {"by taste": runs["by taste"], "item_neighbours": ItemNeighbours, "any": "uniform"}
    report = offline.policy(targets=targets, events=shop.log, experiment=FEED, rerank=True)
    for name, true in shop.truth.items():
        found = report.policies[name]
        for estimate in (found.ips, found.snips, found.dr):
            assert estimate.interval[0] < true < estimate.interval[1]
    assert report.policies["by taste"].gain.interval[0] > 0
    assert report.policies["any"].ips.value == pytest.approx(shop.clicks / report.rows)
    assert (report.unit, report.units) == ("user", 1500)


def small_log(**changes):
    """80 users an arm see x or y, of the two. Those who see y click it, under a cookie, twice."""
    events = []
    for n in range(160):
        user, item = f"u{n}", "xy"[n % 2]
        slate = replace(Answer([item], propensities=[0.5], candidates=["x", "y"]), **changes)
        later = START + timedelta(minutes=1)
        events += [
            Exposure(user=user, time=START, experiment="feed", arm="ab"[n // 80]),
            Identify(user=user, time=START, alias=f"cookie{n}"),
            *[impression(user, "r", START, slate)] * 2,
            *[Click(user=f"cookie{n}", id=id, time=later, item="y") for id in "12" if item == "y"],
        ]
    return log_of(events)


ONLY_Y = pd.DataFrame({"item": ["y"], "rank": [1]})


def test_repeats_count_once_and_clicks_follow_identities():
    targets = {"y": ONLY_Y, "uniform": "uniform"}
    report = offline.policy(targets=targets, events=small_log(), experiment=FEED, arm="a")
    assert report.rows == 80
    values = {name: found.ips.value for name, found in report.policies.items()}
    assert values == {"live order": 0, "y": 1, "uniform": 0.5}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"candidates": None}, {}, "no explored slate.*explore = 0.05"),
        ({"propensities": [0.9]}, {}, "other than 1/2"),
        ({"candidates": ["x", "z"]}, {}, "lack one of its `items`"),
        ({}, {"targets": [ONLY_Y.assign(item="z")]}, "not among the slate's candidates .--rerank"),
        ({}, {"arm": "c"}, "no arm 'c'"),
        ({}, {"arm": "a", "experiment": replace(FEED, plan=Plan(blind=True))}, "is blind"),
        ({}, {"targets": [ONLY_Y.assign(item="Y")], "rerank": True}, "ranks none of the"),
        ({}, {"targets": "bestsellers"}, "no click, purchase line or liked rating before"),
    ],
)
def test_it_refuses_by_name(changes, options, message):
    usual = {"targets": [ONLY_Y], "experiment": FEED}
    with pytest.raises(InputError, match=message):
        offline.policy(events=small_log(**changes), **usual | options)
