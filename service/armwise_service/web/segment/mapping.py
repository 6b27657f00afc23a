"""From one of Segment's messages to Armwise's events. docs/segment.md gives the rules."""

import hashlib
import re
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import msgspec

from armwise.errors import InputError
from armwise.model.events import (
    Action,
    BaseEvent,
    Click,
    Conversion,
    Event,
    Identify,
    Impression,
    Refund,
    Visit,
)
from armwise.model.values import (
    MAX_ID_BYTES,
    MAX_SLATE_ITEMS,
    Instant,
    OptionalId,
    clean_id,
    clean_instant,
    clean_user,
)
from armwise_service.web.exposures import is_our_id, new_id
from armwise_service.web.segment import properties as read
from armwise_service.web.segment.values import first_id

# matches.sql knows a list with no request of its own by this.
VIEWED = "viewed:"
TYPES = ("track", "identify", "alias", "page", "screen", "group")
# What WordPress and others give as the id of everyone who has not signed in.
_GUEST = "0"
_LONGEST_ID_BYTES = MAX_ID_BYTES - len(VIEWED)

# By an event's name in lower case, with only its letters and digits.
_KINDS: dict[str, type[BaseEvent]] = {
    **dict.fromkeys(
        ("productlistviewed", "viewedproductlist", "viewedproductcategory"), Impression
    ),
    **dict.fromkeys(("productclicked", "clickedproduct"), Click),
    **dict.fromkeys(("ordercompleted", "completedorder"), Conversion),
    **dict.fromkeys(("orderrefunded", "refundedorder"), Refund),
}


class Message(msgspec.Struct, rename="camel", gc=False):
    """What is read of a message. Traits, `context` and all other fields are passed over."""

    type: str | None = None
    message_id: str | int | None = None
    user_id: OptionalId = None
    anonymous_id: OptionalId = None
    previous_id: OptionalId = None
    event: OptionalId = None
    properties: msgspec.Raw = msgspec.Raw(b"null")
    timestamp: Instant | None = None
    original_timestamp: Instant | None = None
    sent_at: Instant | None = None
    received_at: Instant | None = None


def excuse(message: Message, faults: dict[str, InputError], now: datetime) -> None:
    """Pass over the fields that could not be read, unless its type or its time is among them."""
    for field in ("type", "timestamp"):
        if field in faults:
            raise faults[field]
    if message.timestamp is None and "originalTimestamp" in faults:
        raise faults["originalTimestamp"]
    if "receivedAt" in faults:  # it still shows that the message was received before
        message.received_at = now


def time_of(message: Message, batch_sent: datetime | None, now: datetime) -> datetime:
    """When it happened by our clock. With `receivedAt`, whoever received it has seen to that."""
    if message.timestamp is not None:
        time = clean_instant(message.timestamp, "timestamp")
    elif message.original_timestamp is not None:
        time = clean_instant(message.original_timestamp, "originalTimestamp")
    else:
        return instant(message.received_at) or now
    if message.received_at is not None:
        return time
    sent = batch_sent or instant(message.sent_at)
    return clean_instant(time + (now - sent), "timestamp") if sent else time


def instant(value: Instant | None) -> datetime | None:
    """A time that an event can do without, if it is sound."""
    if value is not None:
        with suppress(InputError):
            return clean_instant(value, "time")
    return None


def kind_of(message: Message) -> type[BaseEvent] | None:
    """The type of event that it stands for, if any."""
    if message.type == "track":
        return _kind_named(message.event)
    if message.type in ("page", "screen"):
        return Visit
    return Identify if message.type in ("identify", "alias") else None


def events_of(
    message: Message, time: datetime, experiments: Container[str]
) -> tuple[Event | None, Identify | None]:
    """Its event, and the link between its two ids. It may have neither."""
    if message.type not in TYPES:
        wrong = "missing" if message.type is None else repr(message.type[:40])
        raise InputError(f"`type` is {wrong}: send one of {', '.join(TYPES)}")
    id = message.message_id = _event_id(message.message_id)
    kind = kind_of(message)
    user, alias = _ids(message)
    if user is None:
        if kind is None:
            return None, None
        raise InputError("`userId` and `anonymousId` are both missing, or are no ids")
    # What is checked already is set afterwards, so that the event does not check it again.
    event = link = None
    if kind in _MAKERS:
        event = _MAKERS[kind](message, user)
        event.id, event.time = id, time
        if kind in _KEEP_PROPERTIES:
            event.properties = read.kept(message.properties)
            # Other tools have an `experiment` too, which would take the click from ours.
            if type(event) is Click and event.experiment and event.experiment not in experiments:
                event.experiment = None
    if alias is not None:
        link = Identify(user=user, alias=alias)
        link.id, link.time = id, time
    return event, link


def _event_id(sent: str | int | None) -> str | None:
    """One that is too long is shortened, so that a retry still counts once."""
    if sent is not None and len(text := str(sent).encode()) > _LONGEST_ID_BYTES:
        return hashlib.sha256(text).hexdigest()
    return first_id(sent)


def _ids(message: Message) -> tuple[str | None, str | None]:
    """The user, and another id of theirs. Beside another id, a guest's is none."""
    if message.type == "alias":
        return _linked(message.user_id, "userId"), _linked(message.previous_id, "previousId")
    user = first_id(message.user_id)
    if message.anonymous_id is None or (alias := first_id(message.anonymous_id)) is None:
        return user, None
    if user in (None, _GUEST, alias):
        return alias, None
    return user, None if alias == _GUEST else alias


def _linked(value: str | int | None, field: str) -> str:
    if (id := clean_user(_given(value, field), field)) == _GUEST:
        raise InputError(f"`{field}` is 0, which stands for every guest")
    return id


@lru_cache(maxsize=1024)
def _kind_named(name: str | int | None) -> type[BaseEvent]:
    return _KINDS.get(re.sub(r"[\W_]", "", str(name).lower()), Action)


def _given(value: str | int | None, field: str) -> str | int:
    if value is None:
        raise InputError(f"`{field}` is missing, or cannot be read")
    return value


def _visit(_: Message, user: str) -> Event:
    return Visit(user=user)


def _viewed_list(message: Message, user: str) -> Event:
    viewed = read.viewed_list(message.properties)
    request = first_id(viewed.request)
    event: Event
    if request is not None and is_our_id(request):
        # Its impression is on record, or on its way, and nothing may compete with that.
        event = Action(user=user, name=str(message.event), request=request)
    else:
        event = Impression(
            user=user, request=request or f"{VIEWED}{message.message_id or new_id()}", items=[]
        )
        event.items = viewed.items
        # With no request it may be a list that Armwise served, so it counts for no test.
        if request is not None:
            event.experiment = first_id(viewed.experiment)
            event.placement = first_id(viewed.placement)
    if viewed.list_id is not None and first_id(viewed.list_id):
        event.properties = {"list_id": viewed.list_id}
    return event


def _click(message: Message, user: str) -> Event:
    clicked = read.clicked(message.properties)
    if (item := clicked.item) is None:
        raise InputError("`properties.product_id` is missing, or is no id")
    request = first_id(clicked.request)
    # A served list knows its own experiment.
    experiment = None if request and is_our_id(request) else first_id(clicked.experiment)
    return Click(user=user, item=item, request=request, experiment=experiment)


def _order(message: Message, user: str) -> Event:
    id, amount, currency, lines = read.order(message.properties)
    first_lines = lines[:MAX_SLATE_ITEMS] or None
    return Conversion(user=user, order=id, value=amount, currency=currency, lines=first_lines)


def _refund(message: Message, user: str) -> Event:
    order = read.order(message.properties, is_refund=True)
    if order.amount is None:
        raise InputError("`properties.total` is missing or unclear: send an amount such as 12.5")
    if order.id is None:
        raise InputError("`properties.order_id` is missing, or is no id")
    return Refund(user=user, order=order.id, value=order.amount)


def _action(message: Message, user: str) -> Event:
    name = clean_id(_given(message.event, "event"), "event")
    item, request, value = read.action(message.properties)
    return Action(user=user, name=name, item=item, request=request, value=value)


_KEEP_PROPERTIES = frozenset({Click, Conversion, Refund, Action})
_MAKERS: dict[type[BaseEvent] | None, Callable[[Message, str], Event]] = {
    Visit: _visit,
    Impression: _viewed_list,
    Click: _click,
    Conversion: _order,
    Refund: _refund,
    Action: _action,
}
