"""From the body of `/v1/events` to checked events. One bad event never costs the others."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from armwise.errors import InputError
from armwise.model.events import EVENT_TYPES, Event
from armwise_service.telemetry.traffic import UNKNOWN_TYPE
from armwise_service.web.bodies import decode
from armwise_service.web.error_replies import RefusalError, Rejection, shortened
from armwise_service.web.exposures import new_id

MAX_EVENTS = 1000
MAX_EVENT_BYTES = 2**20
MAX_AHEAD = timedelta(hours=1)

_Text = bytes | msgspec.Raw
_LINE = re.compile(rb"\S[^\n]*")


class _Typed(msgspec.Struct):
    type: str


_TYPED = msgspec.json.Decoder(_Typed)
_ONE_VALUE = msgspec.json.Decoder(msgspec.Raw)
_EVENT: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


@dataclass
class Intake:
    """A body's events, ready for the log, and those that were refused."""

    events: list[Event] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    # The type of each rejected event.
    rejected_types: list[str] = field(default_factory=list)

    def reject(self, index: int, error: InputError, type: str) -> None:
        """Note why one was refused."""
        self.rejected.append(Rejection(index, shortened(str(error))))
        self.rejected_types.append(type)


def take_in(body: bytes, now: datetime, *, may_set_received: bool) -> Intake:
    """Check each event of one object, an array or JSON Lines, and fill in `id` and `time`."""
    texts = _split(body)
    if len(texts) > MAX_EVENTS:
        raise RefusalError(413, f"the body has over {MAX_EVENTS} events: send smaller batches")
    intake, batch, latest = Intake(), new_id(), now + MAX_AHEAD
    for index, text in enumerate(texts):
        try:
            event = _decoded(text)
            if event.time and event.time > latest:
                raise InputError(
                    "`time` is over an hour ahead: check the sender's clock and UTC offset"
                )
            if event.received:
                _check_received(event.received, latest, may_set_received)
        except InputError as error:
            intake.reject(index, error, _type_of(text))
            continue
        if event.id is None:
            event.id = f"{batch}-{index}"
        if event.time is None:
            event.time = now
        intake.events.append(event)
    return intake


def first_elements(array: _Text, count: int) -> list[msgspec.Raw]:
    """An array's first elements. The rest are skipped, so millions of them take no memory."""
    return [raw for raw in msgspec.structs.astuple(decode(_head(count), array)) if raw is not None]


@cache
def _head(count: int) -> msgspec.json.Decoder[Any]:
    fields = [(f"e{n}", msgspec.Raw, None) for n in range(count)]
    return msgspec.json.Decoder(msgspec.defstruct("Head", fields, array_like=True))


def _decoded(text: _Text) -> Event:
    if len(text) > MAX_EVENT_BYTES:
        raise InputError(f"the event is larger than {MAX_EVENT_BYTES} bytes")
    try:
        return decode(_EVENT, text)
    except InputError as error:
        if not str(error).endswith(("`$.type`", "field `type`")):
            raise
        raise InputError(f"{error}: send one of {', '.join(EVENT_TYPES)}") from None


def _check_received(received: datetime, latest: datetime, may_set: bool) -> None:
    if not may_set:
        raise InputError("`received` is set by the service: leave it out, or use the admin key")
    if received > latest:
        raise InputError("`received` is over an hour ahead")


def _split(body: bytes) -> Sequence[_Text]:
    body = body.strip()
    if body.startswith(b"["):
        try:
            return _elements(body)
        except InputError:
            # A broken array cannot be split. But this may be JSON Lines with a bad first line.
            first, _, rest = body.partition(b"\n")
            if first.rstrip().endswith((b"[", b",")) or not rest.lstrip().startswith(b"{"):
                raise
    else:
        with suppress(ValueError, RecursionError):
            return [_ONE_VALUE.decode(body)]
    return [line[0] for line in islice(_LINE.finditer(body), MAX_EVENTS + 1)]


def _elements(array: bytes) -> Sequence[_Text]:
    try:
        return first_elements(array, MAX_EVENTS + 1)
    except InputError as error:
        # Many encoders write NaN or half a surrogate pair. That is no JSON, but Python's own
        # parser reads on, so that only the event that has it is refused.
        try:
            elements = json.loads(array.decode(errors="surrogateescape"))[: MAX_EVENTS + 1]
            return [json.dumps(element).encode() for element in elements]
        except (ValueError, RecursionError):
            raise error from None


def _type_of(text: _Text) -> str:
    with suppress(InputError):
        if (name := decode(_TYPED, text).type) in EVENT_TYPES:
            return name
    return UNKNOWN_TYPE
