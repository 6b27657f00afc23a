"""The event types. One declaration validates, encodes and documents each."""

from typing import TYPE_CHECKING, Annotated, get_args

import msgspec

from armwise.errors import InputError
from armwise.model.values import (
    MAX_MAGNITUDE,
    MAX_SLATE_ITEMS,
    Amount,
    Id,
    Instant,
    JsonObject,
    Label,
    Number,
    OptionalId,
    check_object,
    clean_id,
    clean_ids,
    clean_instant,
    clean_user,
    optional_id,
    optional_identity,
    required_identity,
)

PURCHASE = "purchase"

Items = Annotated[list[Id], msgspec.Meta(max_length=MAX_SLATE_ITEMS)]
Probability = Annotated[float, msgspec.Meta(gt=0, le=1)]

# Null may arrive for these, and __post_init__ puts the default in its place.
if TYPE_CHECKING:
    _Goal = str
    _Quantity = float
else:
    _Goal = OptionalId
    _Quantity = Amount | None


class _Part(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Events hold no cycles, so the garbage collector need not follow them."""


class Anchor(_Part, kw_only=True):
    """The item beside which a slate was shown."""

    item: Id
    category: OptionalId = None
    price: Amount | None = None

    def __post_init__(self) -> None:
        self.item = clean_id(self.item, "item")
        self.category = optional_id(self.category, "category")


class Line(_Part, kw_only=True):
    """One item of an order."""

    item: Id
    price: Amount | None = None
    quantity: _Quantity = 1
    category: OptionalId = None

    def __post_init__(self) -> None:
        self.item = clean_id(self.item, "item")
        self.category = optional_id(self.category, "category")
        self.quantity = 1 if self.quantity is None else self.quantity


class BaseEvent(_Part, kw_only=True, tag_field="type", tag=str.lower):
    """What every event has. Whoever takes it in fills `id`, `time` and `received`."""

    user: Id
    id: OptionalId = None
    time: Instant | None = None
    received: Instant | None = None
    properties: JsonObject | None = None

    def __post_init__(self) -> None:
        self.user = clean_user(self.user)
        if self.id is not None:
            self.id = optional_identity(self.id, "id")
        if self.time is not None:
            self.time = clean_instant(self.time, "time")
        if self.received is not None:
            self.received = clean_instant(self.received, "received")
        if self.properties:
            check_object(self.properties, "properties")
        self._clean()

    def _clean(self) -> None:
        """Check and normalise the fields of one type."""


class Exposure(BaseEvent, kw_only=True):
    """A user met an experiment, in this arm."""

    experiment: Label
    arm: Label
    checksum: OptionalId = None
    attributes: JsonObject | None = None

    def _clean(self) -> None:
        self.checksum = optional_id(self.checksum, "checksum")
        if self.attributes:
            check_object(self.attributes, "attributes")


class Impression(BaseEvent, kw_only=True):
    """A slate was shown."""

    request: Id
    items: Items
    experiment: OptionalId = None
    placement: OptionalId = None
    scores: list[Number] | None = None
    predictions: list[Number] | None = None
    propensities: list[Probability] | None = None
    # The longer list from which an explored slate was drawn.
    candidates: Items | None = None
    # Interleaving: the arm that earns each item's credit, null where the pair did not compete.
    teams: list[Label | None] | None = None
    anchor: Anchor | None = None
    model: OptionalId = None
    latency_ms: Amount | None = None
    fallback: bool | None = None

    def _clean(self) -> None:
        self.request = required_identity(self.request, "request")
        self.experiment = optional_id(self.experiment, "experiment")
        self.placement = optional_id(self.placement, "placement")
        self.items = clean_ids(self.items, "items")
        if self.model is not None:
            self.model = optional_id(self.model, "model")
        if self.candidates is not None:
            self.candidates = clean_ids(self.candidates, "candidates")
        if (self.scores, self.predictions, self.propensities, self.teams) != (None,) * 4:
            self._require_one_value_per_item()

    def _require_one_value_per_item(self) -> None:
        for field in ("scores", "predictions", "propensities", "teams"):
            values = getattr(self, field)
            if values is not None and len(values) != len(self.items):
                raise InputError(
                    f"`{field}` has {len(values)} values for {len(self.items)} items: "
                    "give one per item"
                )


class Click(BaseEvent, kw_only=True):
    """An item was clicked, in the slate that `request` names."""

    item: Id
    experiment: OptionalId = None
    request: OptionalId = None

    def _clean(self) -> None:
        self.item = clean_id(self.item, "item")
        self.request = optional_identity(self.request, "request")
        self.experiment = optional_id(self.experiment, "experiment")


class Conversion(BaseEvent, kw_only=True):
    """A purchase, or another goal reached. `value` defaults to the sum of the lines."""

    goal: _Goal = PURCHASE
    order: OptionalId = None
    value: Amount | None = None
    currency: OptionalId = None
    lines: Annotated[list[Line], msgspec.Meta(max_length=MAX_SLATE_ITEMS)] | None = None

    def _clean(self) -> None:
        # `Purchase` as a goal of its own, or `eur` as a second currency, would be a silent misread.
        self.goal = (optional_id(self.goal, "goal") or PURCHASE).strip().lower()
        currency = optional_id(self.currency, "currency")
        self.currency = currency and currency.strip().upper()
        self.order = optional_identity(self.order, "order")
        if self.value is None and self.lines:
            priced = [line.price * line.quantity for line in self.lines if line.price is not None]
            if 0 < len(priced) < len(self.lines):
                raise InputError("`value` is missing and only some `lines` have a `price`")
            if sum(priced) > MAX_MAGNITUDE:
                raise InputError("`lines` add up to more than an amount can be")
            self.value = float(sum(priced)) if priced else None


class Refund(BaseEvent, kw_only=True):
    """Money given back on an order, as a positive amount."""

    order: Id
    value: Amount

    def _clean(self) -> None:
        self.order = required_identity(self.order, "order")


class Visit(BaseEvent, kw_only=True):
    """The user came back."""


class Identify(BaseEvent, kw_only=True):
    """`alias` (a cookie id) is the same person as `user` (an account)."""

    alias: Id

    def _clean(self) -> None:
        self.alias = clean_user(self.alias, "alias")


class Rating(BaseEvent, kw_only=True):
    """The user rated an item."""

    item: Id
    value: Number

    def _clean(self) -> None:
        self.item = clean_id(self.item, "item")


class Survey(BaseEvent, kw_only=True):
    """The user said how satisfied they are."""

    value: Number
    question: OptionalId = None

    def _clean(self) -> None:
        self.question = optional_id(self.question, "question")


class Action(BaseEvent, kw_only=True):
    """Anything else that the user did, such as a play or an addition to the cart."""

    name: Label
    item: OptionalId = None
    request: OptionalId = None
    value: Number | None = None

    def _clean(self) -> None:
        self.name = clean_id(self.name, "name")
        self.item = optional_id(self.item, "item")
        self.request = optional_identity(self.request, "request")


Event = (
    Exposure
    | Impression
    | Click
    | Conversion
    | Refund
    | Visit
    | Identify
    | Rating
    | Survey
    | Action
)

EVENT_TYPES: dict[str, type[BaseEvent]] = {kind.__name__.lower(): kind for kind in get_args(Event)}


def fields_of(kind: str | None) -> set[str]:
    """The fields of a type of event, by its name."""
    return set(EVENT_TYPES[kind].__struct_fields__ if kind in EVENT_TYPES else ())


def type_name(event: BaseEvent) -> str:
    """The event's `type` field."""
    return str(event.__struct_config__.tag)
