"""Gets a user's slate whatever the recommenders do."""

import logging
import time
from functools import lru_cache
from random import Random

import gevent
import msgspec

from armwise.model.arm import Arm
from armwise.model.definition import Definition
from armwise_service.routing.breaker import Breaker
from armwise_service.routing.exploring import candidate_count, draw_at_random
from armwise_service.routing.interleaving import team_draft
from armwise_service.routing.recommender_client import RecommenderClient
from armwise_service.routing.slates import (
    Answer,
    Outcome,
    RecommenderCall,
    RecommenderError,
    Slate,
    SlateRequest,
)

# Of twice the timeout, the part in which to wait. The rest is for logging and the reply.
_WAITING_SHARE = 0.9
_RECOMMENDERS_KEPT = 10_000
_SECONDS_BETWEEN_WARNINGS = 60

log = logging.getLogger(__name__)


class _Recommender:
    """What one worker remembers of one arm's server."""

    def __init__(self, experiment: str, arm: str, _url: str | None) -> None:
        self.breaker = Breaker()
        self._name = f"{experiment}/{arm}"
        self._next_warning = 0.0

    def warn(self, error: RecommenderError, now: float) -> None:
        if now >= self._next_warning:
            self._next_warning = now + _SECONDS_BETWEEN_WARNINGS
            log.warning("the recommender of %s failed: %s", self._name, error)


class Router:
    """One per web worker."""

    def __init__(self, random: Random | None = None) -> None:
        self._client = RecommenderClient()
        self._random = random or Random()
        self._recommender = lru_cache(_RECOMMENDERS_KEPT)(_Recommender)

    def recommend(
        self, definition: Definition, arm_name: str, request: SlateRequest, *, enrolled: bool
    ) -> Slate:
        """The arm's list, else the control's, else `fallback`, within twice the timeout."""
        arm = definition.arm(arm_name)
        if arm.holdout:
            return Slate(answer=None)
        started = time.monotonic()
        calls: list[RecommenderCall] = []
        if enrolled and definition.design == "interleave":
            answer, fallback = self._interleave(definition, request, calls)
        else:
            explore = enrolled and self._random.random() < definition.explore
            answer = self._own_list(definition, arm, request, calls, explore=explore)
            fallback = answer is None
            control = definition.arm(definition.control)
            if fallback and control is not arm and not control.holdout:
                deadline = started + 2 * _WAITING_SHARE * definition.timeout_ms / 1000
                answer = self._ask(definition, control, request, calls, deadline - time.monotonic())
        return Slate(
            answer=answer or Answer(list(dict.fromkeys(definition.fallback))[: request.count]),
            fallback=fallback,
            latency_ms=round((time.monotonic() - started) * 1000, 3),
            calls=calls,
        )

    def _own_list(
        self,
        definition: Definition,
        arm: Arm,
        request: SlateRequest,
        calls: list[RecommenderCall],
        *,
        explore: bool,
    ) -> Answer | None:
        if not explore:
            return self._ask(definition, arm, request, calls)
        for_more = msgspec.structs.replace(request, count=candidate_count(request.count))
        longer = self._ask(definition, arm, for_more, calls)
        return longer and draw_at_random(longer, request.count, self._random)

    def _interleave(
        self, definition: Definition, request: SlateRequest, calls: list[RecommenderCall]
    ) -> tuple[Answer | None, bool]:
        """The merged list, or as a fallback that earns no credit, the one list that came."""
        first, second = definition.arms
        pending = gevent.spawn(self._ask, definition, second, request, calls)
        one = self._ask(definition, first, request, calls)
        other: Answer | None = pending.get()
        if one is None or other is None:
            return one or other, True
        lists = {first.name: one.items, second.name: other.items}
        items, teams = team_draft(lists, request.count, self._random)
        return Answer(items, teams=teams), False

    def _ask(
        self,
        definition: Definition,
        arm: Arm,
        request: SlateRequest,
        calls: list[RecommenderCall],
        seconds_left: float = float("inf"),
    ) -> Answer | None:
        """Call one recommender unless its breaker is open, and add the outcome to `calls`."""
        if seconds_left <= 0:
            return None
        recommender = self._recommender(definition.key, arm.name, arm.url)
        started = time.monotonic()
        if not recommender.breaker.allows(started):
            calls.append(RecommenderCall(arm.name, "circuit_open", 0))
            return None
        timeout = definition.timeout_ms / 1000
        answer = None
        outcome: Outcome = "ok"
        try:
            answer = self._client.ask(arm, request, min(timeout, seconds_left))
        except RecommenderError as error:
            outcome = error.outcome
            recommender.warn(error, started)
        ended = time.monotonic()
        # Missing a shortened deadline is no sign that the control is dead.
        if outcome != "timeout" or seconds_left >= timeout:
            recommender.breaker.record(outcome, ended)
        calls.append(RecommenderCall(arm.name, outcome, ended - started))
        return answer
