"""The demo's shop: its recommenders, its first test with weeks of history, and the next test."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np

from armwise.model.arm import Arm
from armwise.model.events import BaseEvent
from armwise.model.experiment import Experiment
from armwise.model.plan import Plan
from armwise.offline.recommenders.baselines import Bestsellers
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.recommenders.neighbours import ItemNeighbours
from armwise.offline.recommenders.protocol import Recommender
from armwise_service.demo.past_events import past_clicks, simulate_history
from armwise_service.demo.shop import Shop
from armwise_service.demo.true_values import WINDOW_DAYS, Slates, true_values

PLACEMENT, KEY, NEXT_KEY = "home", "home-feed", "home-feed-mix"
CONTROL, TREATMENT, HOLDOUT, MIX = "bestsellers", "neighbours", "nothing", "mix"
SLATE_SIZE = 10
# The first test also ran here, so that its report can be broken down by placement.
_OTHER_PLACEMENT = "category"

_WEEKS_OF_ENTRY = 4
_LIVE_SHARE = 0.01
# A look takes the users who entered nine days before it, so on a Monday the last one is just due.
_PLANNED_DAYS = 26


class _Mix:
    """The items of some recommenders in turn."""

    def __init__(self, *parts: Recommender) -> None:
        self._parts = parts

    def recommend(self, user: str, count: int) -> Sequence[str]:
        in_turn = zip(*(part.recommend(user, count) for part in self._parts), strict=False)
        return list(dict.fromkeys(item for turn in in_turn for item in turn))[:count]


class DemoScenario:
    """Everything follows from the seed and the number of users. The moment only dates it."""

    def __init__(self, seed: int, users: int, now: datetime, *, holdout: bool = False) -> None:
        self.shop = Shop(seed, users)
        self.now = now
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        monday = midnight - timedelta(days=now.weekday())
        self.start = monday - timedelta(weeks=_WEEKS_OF_ENTRY + 1)
        self._holdout = holdout

        rng = np.random.default_rng([seed, 1])
        self._browsing = past_clicks(self.shop, self.start, rng)
        training = Interactions.of(
            [click.user for click in self._browsing], [click.item for click in self._browsing]
        )
        self.recommenders: dict[str, Recommender] = {
            CONTROL: Bestsellers(training),
            TREATMENT: ItemNeighbours(training),
        }
        self.slates: dict[str, Slates] = {
            arm: {user: recommender.recommend(user, SLATE_SIZE) for user in self.shop.users}
            for arm, recommender in self.recommenders.items()
        }
        self.recommenders[MIX] = _Mix(*self.recommenders.values())
        if holdout:
            self.slates[HOLDOUT] = dict.fromkeys(self.shop.users, ())

        live = max(round(users * _LIVE_SHARE), 1)
        self.live_users = self.shop.users[:live]
        self._entries = {
            user: self.start + timedelta(weeks=rng.uniform(0, _WEEKS_OF_ENTRY))
            for user in self.shop.users[live:]
        }

    def experiment(self, urls: Mapping[str, str]) -> Experiment:
        """The definition, with the URL of each recommender that has one."""
        arms = [Arm(name=name, url=urls.get(name)) for name in (CONTROL, TREATMENT)]
        if self._holdout:
            arms.append(Arm(name=HOLDOUT, weight=0.5, holdout=True))
        return Experiment(
            key=KEY,
            hypothesis="Item neighbours bring more buyers than the bestseller list",
            control=CONTROL,
            placements=[PLACEMENT, _OTHER_PLACEMENT],
            arms=arms,
            fallback=self.shop.items[:SLATE_SIZE],
            timeout_ms=1000,
            start=self.start,
            plan=Plan(
                primary="conversion",
                days=_PLANNED_DAYS,
                guardrails={"clicks_all": 0.05, "latency_ms": 50},
                window_days=WINDOW_DAYS,
                expected_lift=0.2,
                catalogue_size=len(self.shop.items),
                segments=["device"],
            ),
        )

    def next_experiment(self, urls: Mapping[str, str], winner: str) -> Experiment:
        """A draft that tries to beat what the first test left on the placement."""
        return Experiment(
            key=NEXT_KEY,
            hypothesis=f"Neighbours and bestsellers in turn bring more buyers than {winner} alone",
            control=winner,
            placements=[PLACEMENT],
            arms=[Arm(name=name, url=urls[name]) for name in (winner, MIX)],
            fallback=self.shop.items[:SLATE_SIZE],
            timeout_ms=1000,
        )

    def history(self) -> Iterator[BaseEvent]:
        """Every event up to now, received as it happened, so that past looks saw it."""
        rng = np.random.default_rng([self.shop.seed, 2])
        # Always past the end of this week, so that the day and hour change no user's draws.
        horizon = self.start + timedelta(weeks=_WEEKS_OF_ENTRY + 2, days=2)
        during = simulate_history(
            self.shop, self.experiment({}), self.slates, self._entries, horizon, rng
        )
        for events in (self._browsing, during):
            for event in events:
                if event.time is not None and event.time < self.now:
                    event.received = event.time
                    yield event

    def truth(self) -> dict[str, dict[str, float]]:
        """Arm -> metric -> its true value."""
        return {arm: true_values(self.shop, slates) for arm, slates in self.slates.items()}
