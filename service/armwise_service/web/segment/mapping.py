"""From one of Segment's messages to Armwise's events. docs/segment.md gives the rules."""

import re
from collections.abc import Callable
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
    MAX_SLATE_ITEMS,
    Instant,
    OptionalId,
    clean_id,
    clean_instant,
    clean_user,
    optional_identity,
    required_identity,
)
from armwise_service.web.exposures import is_our_id, new_id
from armwise_service.web.segment import properties as read

# matches.sql knows a list with no request of its own by this.
VIEWED = "viewed:"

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
    message_id: OptionalId = None
    user_id: OptionalId = None
    anonymous_id: OptionalId = None
    previous_id: OptionalId = None
    event: OptionalId = None
    properties: msgspec.Raw = msgspec.Raw(b"null")
    timestamp: Instant | None = None
    original_timestamp: Instant | None = None
    sent_at: Instant | None = None
    received_at: Instant | None = None


def time_of(message: Message, batch_sent: datetime | None, now: datetime) -> datetime:
    """When it happened by our clock. With `receivedAt`, whoever received it has seen to that."""
    if message.timestamp is not None:
        time = clean_instant(message.timestamp, "timestamp")
    elif message.original_timestamp is not None:
        time = clean_instant(message.original_timestamp, "originalTimestamp")
    else:
        return clean_instant(message.received_at or now, "receivedAt")
    if message.received_at is not None:
        return time
    sent = batch_sent or (message.sent_at and clean_instant(message.sent_at, "sentAt"))
    return clean_instant(time + (now - sent), "timestamp") if sent else time


def kind_of(message: Message) -> type[BaseEvent] | None:
    """The type of event that it stands for, if any."""
    if message.type == "track":
        return _kind_named(message.event)
    if message.type in ("page", "screen"):
        return Visit
    return Identify if message.type in ("identify", "alias") else None


def events_of(message: Message, time: datetime) -> tuple[Event | None, Identify | None]:
    """Its event, and the link between its two ids. It may have neither."""
    if message.type is None:
        raise InputError("`type` is missing: send track, identify, alias, page or screen")
    id, kind = optional_identity(message.message_id, "messageId"), kind_of(message)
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
    if alias is not None:
        link = Identify(user=user, alias=alias)
        link.id, link.time = id, time
    return event, link


def _ids(message: Message) -> tuple[str | None, str | None]:
    """The user, and another id of theirs."""
    if message.type == "alias":
        previous = clean_user(_given(message.previous_id, "previousId"), "previousId")
        return clean_user(_given(message.user_id, "userId"), "userId"), previous
    user = optional_identity(message.user_id, "userId")
    if message.anonymous_id is None:
        return user, None
    alias = optional_identity(message.anonymous_id, "anonymousId")
    return (alias, None) if user in (None, alias) else (user, alias)


@lru_cache(maxsize=1024)
def _kind_named(name: str | int | None) -> type[BaseEvent]:
    return _KINDS.get(re.sub(r"[\W_]", "", str(name).lower()), Action)


def _given(value: str | int | None, field: str) -> str | int:
    if value is None:
        raise InputError(f"`{field}` is missing")
    return value


def _visit(_: Message, user: str) -> Event:
    return Visit(user=user)


def _viewed_list(message: Message, user: str) -> Event:
    viewed = read.viewed_list(message.properties)
    request = optional_identity(viewed.request, "properties.request")
    event: Event
    if request is None:
        # It may be a list that Armwise served, so it counts for no test.
        request = f"{VIEWED}{message.message_id or new_id()}"
        event = Impression(user=user, request=request, items=viewed.items)
    elif is_our_id(request):
        # Its impression is on record, or on its way, and nothing may compete with that.
        event = Action(user=user, name=str(message.event), request=request)
    else:
        event = Impression(
            user=user,
            request=request,
            items=viewed.items,
            experiment=viewed.experiment,
            placement=viewed.placement,
        )
    if viewed.list_id is not None:
        event.properties = viewed.kept
    return event


def _click(message: Message, user: str) -> Event:
    clicked = read.clicked(message.properties)
    if (item := clicked.item) is None:
        raise InputError("`properties.product_id` is missing")
    return Click(user=user, item=item, request=clicked.request, experiment=clicked.experiment)


def _order(message: Message, user: str) -> Event:
    id, amount, currency, lines = read.order(message.properties)
    first_lines = lines[:MAX_SLATE_ITEMS] or None
    return Conversion(user=user, order=id, value=amount, currency=currency, lines=first_lines)


def _refund(message: Message, user: str) -> Event:
    order, field = read.order(message.properties, is_refund=True), "properties.order_id"
    if order.amount is None:
        raise InputError("`properties.total` is missing: send the amount that was given back")
    id = required_identity(_given(order.id, field), field)
    return Refund(user=user, order=id, value=order.amount)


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
