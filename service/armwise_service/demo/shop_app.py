"""The shop's side of the demo: everything that it tells Armwise goes over HTTP."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
import urllib3

from armwise.errors import InputError
from armwise.model.events import BaseEvent
from armwise.model.experiment import Experiment
from armwise_service.demo.past_events import reactions
from armwise_service.demo.scenario import PLACEMENT, SLATE_SIZE
from armwise_service.demo.shop import Shop
from armwise_service.demo.stack import Stack

_BATCH = 1000


class Shown(NamedTuple):
    """Where a visit's list came from, as the reply said."""

    experiment: str
    arm: str
    reason: str


class ShopApp:
    """Calls the throwaway service as a real shop and its admin would."""

    def __init__(self, shop: Shop, stack: Stack) -> None:
        self._shop = shop
        self._stack = stack
        self._rng = np.random.default_rng([shop.seed, 3])
        retries = urllib3.Retry(10, allowed_methods=None, status_forcelist=[503])
        self._http = urllib3.PoolManager(retries=retries, timeout=60)

    def launch(self, experiment: Experiment) -> None:
        """Create the experiment and start it."""
        self._call("PUT", f"/v1/experiments/{experiment.key}", experiment, "admin")
        self._call("POST", f"/v1/experiments/{experiment.key}/start", {}, "admin")

    def stop(self, key: str, ship: str | None) -> None:
        """End an experiment, and ship an arm or keep the control."""
        self._call("POST", f"/v1/experiments/{key}/stop", {"ship": ship}, "admin")

    def send(self, events: Iterable[BaseEvent], role: str = "app") -> int:
        """Send events in batches. Returns their number."""
        remaining, sent = iter(events), 0
        while batch := list(islice(remaining, _BATCH)):
            reply = self._call("POST", "/v1/events", batch, role)
            if reply["rejected"]:
                raise InputError(f"the demo's service rejected {reply['rejected'][0]}")
            sent += reply["accepted"]
        return sent

    def visit(self, user: str) -> Shown:
        """One live visit: ask for a slate, and report what the shopper did.

        This is all of the app's wiring. It names the placement, and never a test.
        """
        attributes = {"device": self._shop.device(user)}
        asked = {
            "placement": PLACEMENT,
            "user": user,
            "count": SLATE_SIZE,
            "attributes": attributes,
        }
        slate = self._call("POST", "/v1/recommend", asked, "app")
        outcome = self._shop.visit(user, slate["items"], self._rng)
        self.send(reactions(self._shop, user, slate["request"], outcome, None))
        return Shown(slate["experiment"], slate["arm"], slate["reason"])

    def _call(self, method: str, path: str, body: object, role: str) -> Any:
        headers = {
            "Authorization": f"Bearer {self._stack.keys[role]}",
            "Content-Type": "application/json",
        }
        url = self._stack.url + path
        try:
            reply = self._http.request(method, url, body=msgspec.json.encode(body), headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise InputError(f"the demo's service stopped answering: {error}") from None
        if reply.status >= 400:
            raise InputError(f"the demo's service refused {path}: {reply.data.decode()}")
        return reply.json()
