"""The demo from start to report."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn, Self

import msgspec

from armwise.results.report import Report
from armwise_service.archive.reporting import make_report
from armwise_service.archive.snapshot import snapshot
from armwise_service.demo.recommender_server import serve_recommenders
from armwise_service.demo.scenario import CONTROL, KEY, DemoScenario
from armwise_service.demo.shop_app import ShopApp
from armwise_service.demo.stack import Stack, throwaway_stack

_SECONDS_BETWEEN_VISITS = 0.1


class Stage(msgspec.Struct, frozen=True):
    """What the live users got from the one placement: the lists of each arm, and why."""

    experiment: str
    reason: str
    lists: dict[str, int]

    def __str__(self) -> str:
        lists = ", ".join(f"{count:,} from {arm}" for arm, count in self.lists.items())
        doing = {"bucketed": "runs", "shipped": "has shipped"}.get(self.reason, "has stopped")
        return f"{self.experiment} {doing}: {lists}"


class DemoRun:
    """A scenario played against a throwaway service."""

    def __init__(self, scenario: DemoScenario, stack: Stack, urls: Mapping[str, str]) -> None:
        self._scenario = scenario
        self._urls = urls
        self._stack = stack
        self._app = ShopApp(scenario.shop, stack)
        self.stages: list[Stage] = []

    @classmethod
    @contextmanager
    def started(cls, scenario: DemoScenario, bind: str | None) -> Iterator[Self]:
        """With the recommenders and the service up."""
        with serve_recommenders(scenario.recommenders) as urls, throwaway_stack(bind) as stack:
            yield cls(scenario, stack, urls)

    def play(self) -> str:
        """Send the history, then the live users. Returns a line on what was done."""
        # Only the admin key may say when an event was received.
        sent = self._app.send(self._scenario.history(), "admin")
        # Only now, or the worker would take looks on part of the history, and those would stand.
        self._app.launch(self._scenario.experiment(self._urls))
        self._let_users_visit()
        log = (
            "a throwaway redis-server"
            if self._stack.settings.redis_url
            else "the embedded log (no redis-server on PATH)"
        )
        return (
            f"Sent {sent:,} events of history to /v1/events and "
            f"{len(self._scenario.live_users):,} live users through /v1/recommend, on {log}."
        )

    def go_on_to_the_next_test(self, first: Report) -> None:
        """Do what the first test's verdict says, and start the next one. The app stays as it is."""
        winner = first.decision.arm
        self._app.stop(KEY, winner)
        self._let_users_visit()
        self._app.launch(self._scenario.next_experiment(self._urls, winner or CONTROL))
        self._let_users_visit()

    def _let_users_visit(self) -> None:
        shown = [self._app.visit(user) for user in self._scenario.live_users]
        lists = dict(sorted(Counter(one.arm for one in shown).items()))
        self.stages.append(Stage(shown[0].experiment, shown[0].reason, lists))

    def report(self) -> Report:
        """The report from the service's own data, as `armwise report` makes it."""
        with snapshot(self._stack.settings, keys=[KEY]) as taken:
            [experiment] = taken.experiments
            return make_report(taken, experiment).report

    def directions(self) -> str:
        """How to reach the service while it is kept."""
        keys = (f"ARMWISE_{role.upper()}_KEY={key}" for role, key in self._stack.keys.items())
        exports = "\n".join(
            f"  export {line}" for line in (f"ARMWISE_URL={self._stack.url}", *keys)
        )
        return (
            f"\nServing at {self._stack.url} with live traffic. Ctrl-C stops and deletes it.\n"
            f"Open that address in a browser, and sign in with {self._stack.keys['admin']}\n"
            f"To use it from another terminal:\n{exports}"
        )

    def keep_visiting(self) -> NoReturn:
        """Live traffic, until interrupted."""
        while True:
            self._app.visit(random.choice(self._scenario.shop.users))
            time.sleep(_SECONDS_BETWEEN_VISITS)
