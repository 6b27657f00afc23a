"""What users did, as the app tells it."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from armwise.errors import InputError
from armwise.model.events import EVENT_TYPES, Event, Exposure
from armwise_service.log.batches import encode_batch
from armwise_service.web.bodies import MAX_BODY_BYTES
from armwise_service.web.error_replies import RefusalError, Rejection, shortened
from armwise_service.web.exposures import segment_attributes
from armwise_service.web.intake import MAX_EVENTS, Intake, take_in
from armwise_service.web.route import Call, Reply, Route, reply
from armwise_service.web.runtime import Runtime


class EventsReply(msgspec.Struct):
    """The accepted events are on disk. Sending a rejected one again will not help."""

    accepted: int
    rejected: list[Rejection]


def send_events(call: Call) -> Reply:
    """Log one event, an array or JSON Lines. After a 503, send the same ids again."""
    runtime, now = call.runtime, datetime.now(UTC)
    try:
        intake = take_in(call.body, now, may_set_received="admin" in call.roles)
    except (InputError, RefusalError) as error:
        runtime.storage.rejections.note_body(shortened(str(error)), now)
        raise
    if not intake.events:
        _count({}, intake, runtime, now)
        raise _none_valid(intake)
    exposures = _trim_exposures(intake.events, runtime)
    accepted, batch = _by_type(intake.events), encode_batch(intake.events)
    # Now, while they are in the processor's cache, and not after other requests have run.
    intake.events.clear()
    runtime.storage.log.append(batch)
    _count(accepted, intake, runtime, now)
    for (experiment, arm), count in exposures.items():
        runtime.traffic.exposure(experiment, arm, count)
    return reply(EventsReply(sum(accepted.values()), intake.rejected), 202)


def _by_type(events: list[Event]) -> dict[str, int]:
    kinds: Counter[type] = Counter(map(type, events))
    return {name: kinds[kind] for name, kind in EVENT_TYPES.items() if kind in kinds}


def _count(accepted: dict[str, int], intake: Intake, runtime: Runtime, now: datetime) -> None:
    runtime.traffic.events(accepted, Counter(intake.rejected_types))
    if intake.rejected:
        errors = (rejection.error for rejection in intake.rejected)
        faults, storage = zip(intake.rejected_types, errors, strict=True), runtime.storage
        storage.rejections.note_events(faults, now, storage.definitions.current.values())


def _trim_exposures(events: list[Event], runtime: Runtime) -> Counter[tuple[str, str]]:
    """Drop attributes that a frozen plan has no use for, and count the exposures to known arms."""
    counts: Counter[tuple[str, str]] = Counter()
    assigners = runtime.programme.assigners
    for event in events:
        if type(event) is Exposure and (assigner := assigners.get(event.experiment)):
            if event.attributes is not None and assigner.experiment.start is not None:
                event.attributes = segment_attributes(assigner.experiment, event.attributes)
            if event.arm in assigner.arm_names:
                counts[event.experiment, event.arm] += 1
    return counts


def _none_valid(intake: Intake) -> RefusalError:
    if not intake.rejected:
        return RefusalError(400, "the body has no events: send one, an array or JSON Lines")
    refusal = RefusalError(400, f"no event is valid. The first: {intake.rejected[0].error}")
    refusal.problem.accepted, refusal.problem.rejected = 0, intake.rejected
    return refusal


_Batch = Annotated[list[Event], msgspec.Meta(min_length=1, max_length=MAX_EVENTS)]

ROUTES = (
    Route(
        "POST",
        "/v1/events",
        send_events,
        "app",
        {202: EventsReply},
        Event | _Batch,
        body_limit=MAX_BODY_BYTES,
    ),
)
