"""From a body of Segment's messages to checked events. One bad message never costs the others."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from armwise.errors import InputError
from armwise.model.events import Identify
from armwise.model.values import clean_instant
from armwise_service.telemetry.traffic import UNKNOWN_TYPE
from armwise_service.web.bodies import decode
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.exposures import new_id
from armwise_service.web.intake import MAX_AHEAD, MAX_EVENTS, Intake, first_elements
from armwise_service.web.segment.mapping import Message, events_of, kind_of, time_of

# An SDK drops a batch that is too large, so these are above what one sends. RudderStack's closes a
# batch once it is past 4 MiB, and its last message may be as large again.
MAX_BYTES = 9 * 2**20
MAX_MESSAGES = 20_000


class _Envelope(msgspec.Struct, rename="camel"):
    batch: msgspec.Raw = msgspec.Raw()
    write_key: Any = None
    sent_at: Any = None


class Body(NamedTuple):
    """The messages of a request, each still as JSON."""

    messages: Sequence[bytes | msgspec.Raw]
    is_batch: bool
    write_key: str | None = None
    sent_at: datetime | None = None


_ENVELOPE, _MESSAGE = msgspec.json.Decoder(_Envelope), msgspec.json.Decoder(Message)


def split(text: bytes) -> Body:
    """A `batch`, one message, or the array that a webhook sends when it gathers messages."""
    try:
        return _split(text)
    except InputError as error:
        # The SDKs write NaN and half an emoji, which are no JSON. Python's own parser reads on.
        try:
            value = json.loads(text.decode(errors="replace"), parse_constant=lambda _: None)
            mended = json.dumps(value, ensure_ascii=False, allow_nan=False)
        except (ValueError, RecursionError):
            raise error from None
    return _split(mended.encode(errors="replace"))


def take_in(body: Body, default_type: str | None, now: datetime) -> Intake:
    """Map each message. Two ids are linked once for the whole body, at their earliest time."""
    intake, latest = Intake(), now + MAX_AHEAD
    links: dict[tuple[str, str], tuple[datetime, Identify]] = {}
    for index, text in enumerate(body.messages):
        message = None
        try:
            message = decode(_MESSAGE, text)
            message.type = message.type or default_type
            time = time_of(message, body.sent_at, now)
            if time > latest:
                raise InputError("`timestamp` is over an hour ahead: check its UTC offset")
            event, link = events_of(message, time)
        except InputError as error:
            kind = message and kind_of(message)
            intake.reject(index, error, kind.__name__.lower() if kind else UNKNOWN_TYPE)
            continue
        if event is not None:
            intake.events.append(event)
        if link is not None:
            pair = link.user, link.alias
            if pair not in links or time < links[pair][0]:
                links[pair] = time, link
    intake.events += [link for _, link in links.values()]
    for event in intake.events:
        if event.id is None:
            event.id = new_id()
    return intake


def _split(text: bytes) -> Body:
    if text.lstrip().startswith(b"["):
        return Body(_elements(text), is_batch=True)
    envelope = decode(_ENVELOPE, text)
    key = envelope.write_key if isinstance(envelope.write_key, str) else None
    if not envelope.batch:
        return Body([text], is_batch=False, write_key=key)
    if memoryview(envelope.batch)[0] != ord("["):
        raise InputError("`batch` must be an array of messages")
    sent_at = None
    with suppress(InputError, msgspec.ValidationError):  # then the times stay as they are
        sent_at = clean_instant(msgspec.convert(envelope.sent_at, datetime), "sentAt")
    return Body(_elements(envelope.batch), is_batch=True, write_key=key, sent_at=sent_at)


def _elements(array: bytes | msgspec.Raw) -> Sequence[msgspec.Raw]:
    # Room for the most that is allowed would slow every small batch down.
    for most in (MAX_EVENTS, MAX_MESSAGES):
        if len(elements := first_elements(array, most + 1)) <= most:
            return elements
    raise RefusalError(413, f"the body has over {MAX_MESSAGES} messages: send smaller batches")
