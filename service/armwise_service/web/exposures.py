"""Logs an enrolled user's exposure, and the link to a user's alias, each about once an hour."""

import re
from datetime import datetime
from random import getrandbits

from armwise.model.events import BaseEvent, Exposure, Identify
from armwise.model.experiment import Experiment
from armwise.model.values import JsonObject
from armwise_service.assignment.lineup import Served
from armwise_service.assignment.visitor import Visitor
from armwise_service.log.batches import encode_batch
from armwise_service.storage import Storage
from armwise_service.telemetry.traffic import Traffic

REPEAT_SECONDS = 3600
_ID_PREFIX = "aw"
_OUR_ID = re.compile(f"{_ID_PREFIX}[0-9a-f]{{24}}")


def new_id() -> str:
    """An id for an event or a request. It is no secret, so it needs no system call."""
    return _ID_PREFIX + getrandbits(96).to_bytes(12).hex()


def is_our_id(id: str) -> bool:
    """Whether Armwise made this id, which any replica can tell without looking it up."""
    return _OUR_ID.fullmatch(id) is not None


def segment_attributes(experiment: Experiment, attributes: JsonObject | None) -> JsonObject | None:
    """The attributes that the report needs. The rest may be personal, and are not kept."""
    if not attributes:
        return None
    return {
        name: attributes[name] for name in experiment.plan.segments if name in attributes
    } or None


class RecentExposures:
    """Who was logged within the hour, in bounded memory. To forget early only costs a repeat."""

    def __init__(self, capacity: int = 400_000) -> None:
        self._half = capacity // 2
        self._newer: dict[int, float] = {}
        self._older: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._newer) + len(self._older)

    def has(self, mark: int, now: float) -> bool:
        """Whether the mark was added less than an hour ago."""
        added = self._newer.get(mark) or self._older.get(mark)
        return added is not None and 0 <= now - added < REPEAT_SECONDS

    def add(self, mark: int, now: float) -> None:
        """Remember a mark, dropping the older half when full."""
        if len(self._newer) >= self._half:
            self._older, self._newer = self._newer, {}
        self._newer[mark] = now


class Recorder:
    """What assigning and recommending log. It goes to the outbox, and never waits."""

    def __init__(self, storage: Storage, traffic: Traffic) -> None:
        self._outbox = storage.outbox
        self._traffic = traffic
        self._recent = RecentExposures()

    def record(self, served: Served, visitor: Visitor, now: datetime) -> None:
        """Log the link to their alias, and an exposure to each experiment that they enter."""
        user, alias, seconds = visitor.user, visitor.alias, now.timestamp()
        if alias and not visitor.is_crawler:
            mark = hash((user, alias))
            if not self._recent.has(mark, seconds) and self.log(
                Identify(user=user, id=new_id(), time=now, alias=alias)
            ):
                self._recent.add(mark, seconds)
        for assigner, arm in served.entered:
            experiment = assigner.experiment
            # With the pauses in it, the first exposure after a resume is never taken for a repeat.
            mark = hash((experiment.key, len(experiment.pauses), arm, user))
            if self._recent.has(mark, seconds):
                continue
            exposure = Exposure(
                user=user,
                id=new_id(),
                time=now,
                experiment=experiment.key,
                arm=arm,
                checksum=assigner.checksum,
                attributes=segment_attributes(experiment, visitor.attributes),
            )
            if self.log(exposure):
                self._recent.add(mark, seconds)
                self._traffic.exposure(experiment.key, arm)

    def log(self, event: BaseEvent) -> bool:
        """Log an event. False if the outbox is full: the user must be served all the same."""
        kept = self._outbox.append(encode_batch([event]))
        if not kept:
            self._traffic.dropped()
        return kept
