"""Reads a message's `properties`, which follow Segment's e-commerce spec only loosely.

Only what an event cannot do without may cost it. Numbers may be sent as text.
"""

from contextlib import suppress
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from armwise.errors import InputError
from armwise.model.events import Line
from armwise.model.values import (
    MAX_OBJECT_BYTES,
    MAX_SLATE_ITEMS,
    Amount,
    JsonObject,
    Number,
    OptionalId,
    check_object,
    optional_identity,
)
from armwise_service.web.bodies import decode

T = TypeVar("T")
_PRODUCT_ID = attrgetter("product_id")

# Events check the length of their ids themselves.
if TYPE_CHECKING:
    _Id = str | None
else:
    _Id = str | int | None


class _Product(msgspec.Struct, gc=False):
    product_id: _Id = None
    camel_id: _Id = msgspec.field(default=None, name="productId")
    sku: _Id = None
    # In the first version of the spec.
    id: _Id = None

    @property
    def item(self) -> str | None:
        for name in (self.product_id, self.camel_id, self.sku, self.id):
            if (item := optional_identity(name, "properties.product_id")) is not None:
                return item
        return None


class _Bought(_Product):
    price: Any = None
    quantity: Any = None
    category: Any = None


class Clicked(_Product):
    """The properties of `Product Clicked`."""

    request: _Id = None
    experiment: _Id = None


class ViewedList(msgspec.Struct, gc=False):
    """The properties of `Product List Viewed`."""

    products: list[_Product | str | int] | None = None
    list_id: Any = None
    request: _Id = None
    experiment: _Id = None
    placement: _Id = None

    @property
    def items(self) -> list[str]:
        """The ids of its first products."""
        if self.products is None:
            raise InputError("`properties.products` is missing")
        products = self.products[:MAX_SLATE_ITEMS]
        # Lists are most of the traffic, and nearly all their products have a `product_id`.
        items: list[Any]
        try:
            if all(items := list(map(_PRODUCT_ID, products))):
                return items
        except AttributeError:  # there are bare ids
            pass
        items = [one.item if isinstance(one, _Product) else one for one in products]
        if None in items:
            raise InputError("one of `properties.products` has no `product_id` or `sku`")
        return items

    @property
    def kept(self) -> JsonObject | None:
        """What is stored beside its items."""
        name = _valid(self.list_id, OptionalId)
        return None if name is None else {"list_id": name}


class _Order(msgspec.Struct, gc=False):
    order_id: _Id = None
    camel_id: _Id = msgspec.field(default=None, name="orderId")
    total: Any = None
    revenue: Any = None
    currency: _Id = None
    products: msgspec.Raw = msgspec.Raw(b"null")


class Order(NamedTuple):
    """What `Order Completed` and `Order Refunded` say."""

    id: str | None
    amount: float | None
    currency: str | None
    lines: list[Line]


class _Action(msgspec.Struct, gc=False):
    product_id: Any = None
    sku: Any = None
    request: Any = None
    value: Any = None


def _decoder(kind: type[T]) -> msgspec.json.Decoder[T | None]:
    return msgspec.json.Decoder(kind | None, strict=False)


_CLICKED, _VIEWED_LIST, _ORDER = _decoder(Clicked), _decoder(ViewedList), _decoder(_Order)
_ACTION, _BOUGHT, _ELEMENTS = _decoder(_Action), _decoder(_Bought), _decoder(list[msgspec.Raw])
_OBJECT, _FIELDS = _decoder(dict[str, Any]), _decoder(dict[str, msgspec.Raw])


def viewed_list(text: msgspec.Raw) -> ViewedList:
    """The properties of a list."""
    return _decoded(_VIEWED_LIST, text) or ViewedList()


def clicked(text: msgspec.Raw) -> Clicked:
    """The properties of a click."""
    return _decoded(_CLICKED, text) or Clicked()


def order(text: msgspec.Raw, *, is_refund: bool = False) -> Order:
    """Its amount is `total`, else `revenue`, else the sum of its products."""
    sent = _decoded(_ORDER, text) or _Order()
    read = [_line(product) for product in _if_valid(_ELEMENTS, sent.products) or ()]
    lines = [line for line in read if line is not None]
    field, stated = ("revenue", sent.revenue) if sent.total in (None, "") else ("total", sent.total)
    if stated not in (None, ""):
        amount = _valid(stated, Number if is_refund else Amount)
        if amount is None:
            raise InputError(f"`properties.{field}` is no amount: send one such as 12.5")
        amount = abs(amount)
    elif read and len(lines) == len(read) and all(line.price is not None for line in lines):
        amount = _valid(sum((line.price or 0) * line.quantity for line in lines), Amount)
    else:
        # With their prices, the event would take some of the lines for the whole order.
        amount, lines = None, [msgspec.structs.replace(line, price=None) for line in lines]
    return Order(sent.order_id or sent.camel_id, amount, sent.currency, lines)


def action(text: msgspec.Raw) -> tuple[str | None, str | None, float | None]:
    """The item, request and value of any other event. Such a name may also mean something else."""
    sent = _if_valid(_ACTION, text) or _Action()
    item = sent.sku if sent.product_id is None else sent.product_id
    return _valid(item, OptionalId), _valid(sent.request, OptionalId), _valid(sent.value, Number)


def kept(text: msgspec.Raw) -> JsonObject | None:
    """What is stored: all but `products`, or as many of the smallest as are within the limits."""
    if len(text) <= MAX_OBJECT_BYTES:
        with suppress(InputError):
            whole = decode(_OBJECT, text) or {}
            whole.pop("products", None)
            check_object(whole, "properties")
            return whole or None
    fields = _if_valid(_FIELDS, text) or {}
    fields.pop("products", None)
    fitting: JsonObject = {}
    room = MAX_OBJECT_BYTES - len("{}")
    for size, name in sorted((len(name) + len(value), name) for name, value in fields.items()):
        if size > room:
            break
        with suppress(InputError):
            one = decode(_OBJECT, msgspec.json.encode({name: fields[name]})) or {}
            check_object(one, "properties")
            if (room := room - len(msgspec.json.encode(one))) >= 0:
                fitting |= one
    return fitting or None


def _line(text: msgspec.Raw) -> Line | None:
    """None for what is no product, such as a discount."""
    with suppress(InputError):
        if (sent := decode(_BOUGHT, text)) and (item := sent.item):
            quantity = 1 if sent.quantity in (None, "") else _valid(sent.quantity, Amount)
            return Line(
                item=item,
                price=None if quantity is None else _valid(sent.price, Amount),
                quantity=1 if quantity is None else quantity,
                category=_valid(sent.category, OptionalId),
            )
    return None


def _decoded(decoder: msgspec.json.Decoder[T], text: msgspec.Raw) -> T:
    try:
        return decode(decoder, text)
    except InputError as error:
        what, _, where = str(error).partition(" - at `$")
        raise InputError(f"{what} - at `$.properties{where or '`'}") from None


def _if_valid(decoder: msgspec.json.Decoder[T], text: msgspec.Raw) -> T | None:
    try:
        return decode(decoder, text)
    except InputError:
        return None


def _valid(value: object, kind: Any) -> Any:
    """The value as that type, or else None."""
    try:
        return None if value is None else msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return None
