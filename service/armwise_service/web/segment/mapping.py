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
from armwise_service.web.exposures import is_our_id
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
    id, alias, link = message.message_id, message.anonymous_id, None
    user = optional_identity(message.user_id, "userId")
    if message.type == "alias":
        previous = clean_user(_given(message.previous_id, "previousId"), "previousId")
        user = clean_user(_given(message.user_id, "userId"), "userId")
        return None, Identify(user=user, id=id, time=time, alias=previous)
    if alias is not None and (alias := optional_identity(alias, "anonymousId")):
        if user is None:
            user = alias
        elif alias != user:
            link = Identify(user=user, id=id, time=time, alias=alias)
    if (kind := kind_of(message)) is None:
        return None, link
    if user is None:
        raise InputError("`userId` and `anonymousId` are both missing, or are no ids")
    return (None if kind is Identify else _MAKERS[kind](message, user, id, time)), link


@lru_cache(maxsize=1024)
def _kind_named(name: str | int | None) -> type[BaseEvent]:
    return _KINDS.get(re.sub(r"[\W_]", "", str(name).lower()), Action)


def _given(value: str | int | None, field: str) -> str | int:
    if value is None:
        raise InputError(f"`{field}` is missing")
    return value


def _visit(_: Message, user: str, id: str | None, time: datetime) -> Event:
    return Visit(user=user, id=id, time=time)


def _viewed_list(message: Message, user: str, id: str | None, time: datetime) -> Event:
    viewed = read.viewed_list(message.properties)
    request = optional_identity(viewed.request, "properties.request")
    if request is not None and is_our_id(request):
        # Its impression is on record, or on its way, and nothing may compete with that.
        name = str(message.event)
        return Action(
            user=user, id=id, time=time, properties=viewed.kept, name=name, request=request
        )
    return Impression(
        user=user,
        id=id,
        time=time,
        properties=viewed.kept,
        request=request or f"{VIEWED}{id or time.isoformat()}",
        items=viewed.items,
        # With no request it may be a list that Armwise served, so it counts for no test.
        experiment=request and viewed.experiment,
        placement=request and viewed.placement,
    )


def _click(message: Message, user: str, id: str | None, time: datetime) -> Event:
    clicked = read.clicked(message.properties)
    return Click(
        user=user,
        id=id,
        time=time,
        properties=read.kept(message.properties),
        item=clean_id(_given(clicked.item, "properties.product_id"), "properties.product_id"),
        request=clicked.request,
        experiment=clicked.experiment,
    )


def _order(message: Message, user: str, id: str | None, time: datetime) -> Event:
    order = read.order(message.properties)
    return Conversion(
        user=user,
        id=id,
        time=time,
        properties=read.kept(message.properties),
        order=order.id,
        value=order.amount,
        currency=order.currency,
        lines=order.lines[:MAX_SLATE_ITEMS] or None,
    )


def _refund(message: Message, user: str, id: str | None, time: datetime) -> Event:
    order = read.order(message.properties, is_refund=True)
    if order.amount is None:
        raise InputError("`properties.total` is missing: send the amount that was given back")
    return Refund(
        user=user,
        id=id,
        time=time,
        properties=read.kept(message.properties),
        order=required_identity(_given(order.id, "properties.order_id"), "properties.order_id"),
        value=order.amount,
    )


def _action(message: Message, user: str, id: str | None, time: datetime) -> Event:
    item, request, value = read.action(message.properties)
    return Action(
        user=user,
        id=id,
        time=time,
        properties=read.kept(message.properties),
        name=clean_id(_given(message.event, "event"), "event"),
        item=item,
        request=request,
        value=value,
    )


_MAKERS: dict[type[BaseEvent], Callable[[Message, str, str | None, datetime], Event]] = {
    Visit: _visit,
    Impression: _viewed_list,
    Click: _click,
    Conversion: _order,
    Refund: _refund,
    Action: _action,
}
