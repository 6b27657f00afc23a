"""Metrics that analysts declare in the plan."""

from typing import Annotated, Literal

import msgspec

from armwise.errors import InputError
from armwise.metrics.metric import Better, Metric, Need
from armwise.metrics.quantities import FIELD_NAME, Rows, Tally, sql_field, sql_text

FieldName = Annotated[str, msgspec.Meta(pattern=FIELD_NAME, max_length=256)]
_Text = Annotated[str, msgspec.Meta(max_length=256)]
_Number = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]
_Scalar = _Text | bool | _Number

_ROWS: dict[str, Rows] = {
    "impression": "slates",
    "click": "clicks",
    "conversion": "conversions",
    "visit": "visits",
    "rating": "ratings",
    "survey": "surveys",
    "action": "actions",
}
_HAVE_VALUE = ("conversion", "rating", "survey", "action")
_PROPERTY = "properties."


class Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Numbers from `min` to `max`, both included."""

    min: _Number | None = None
    max: _Number | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise InputError("a range needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError("`min` is above `max`")


Wanted = _Scalar | Annotated[list[_Scalar], msgspec.Meta(min_length=1, max_length=100)] | Range


class Selection(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """Some of a user's events: counted, or with `of`, added up."""

    event: Literal["impression", "click", "conversion", "visit", "rating", "survey", "action"]
    goal: _Text | None = None
    # Of actions. None takes them all.
    name: _Text | None = None
    # Property -> the value it must have, a list of such values, or a range.
    where: Annotated[dict[FieldName, Wanted], msgspec.Meta(max_length=10)] = {}
    # `value`, or `properties.NAME`.
    of: FieldName | None = None
    # Also impressions and clicks that are not the experiment's.
    all_lists: bool = False

    def __post_init__(self) -> None:
        if self.goal is not None and self.event != "conversion":
            raise InputError('`goal` needs `event` to be "conversion"')
        if self.name is not None and self.event != "action":
            raise InputError('`name` needs `event` to be "action"')
        if self.all_lists and self.event not in ("impression", "click"):
            raise InputError('`all_lists` needs `event` to be "impression" or "click"')
        if self.of == "value" and self.event not in _HAVE_VALUE:
            raise InputError(f'`of` is "value", which a {self.event} lacks: use "properties.NAME"')
        if self.of not in (None, "value") and not str(self.of).startswith(_PROPERTY):
            raise InputError(f'`of` is {self.of!r}: give "value" or "{_PROPERTY}{self.of}"')

    @property
    def of_slates(self) -> bool:
        """Whether these events can come only from the experiment's lists."""
        return self.event in ("impression", "click") and not self.all_lists

    @property
    def is_money(self) -> bool:
        """Whether it adds up the values of conversions."""
        return self.event == "conversion" and self.of == "value"

    def tally(self) -> Tally:
        """The count or sum for one user."""
        where = f"ours AND {self._condition()}" if self.of_slates else self._condition()
        if self.of is None:
            return Tally(_ROWS[self.event], where=where)
        return Tally(_ROWS[self.event], "sum", "net" if self.is_money else self._value(), where)

    def need(self) -> Need:
        """What the log must hold for the selection to find anything."""
        send = f"`{self.event}` events" + (f" of the goal {self.goal}" if self.goal else "")
        send += f" named {self.name}" if self.name else ""
        fields = [_PROPERTY + name for name in self.where] + ([self.of] if self.of else [])
        if fields:
            send += f" with a matching {', '.join(f'`{field}`' for field in fields)}"
        return Need(send, ((self.event, f"{self._condition()} AND {self._value()} IS NOT NULL"),))

    def _condition(self) -> str:
        parts = [_matches(sql_field("properties", k), v) for k, v in self.where.items()]
        if self.event == "conversion":
            parts.append(f"goal = {sql_text((self.goal or 'purchase').strip().lower())}")
        if self.name is not None:
            parts.append(f"name = {sql_text(self.name)}")
        return " AND ".join(parts) or "TRUE"

    def _value(self) -> str:
        if self.of is None or self.of == "value":
            return self.of or "1"
        return _number(sql_field("properties", self.of.removeprefix(_PROPERTY)))


class OwnMetric(Selection, frozen=True, kw_only=True):
    """Per user, a `count` of events or their `sum`; the `share` of users with one; or a `ratio`."""

    kind: Literal["count", "sum", "share", "ratio"]
    # A ratio's denominator.
    per: Selection | None = None
    better: Better = "higher"
    about: Annotated[str, msgspec.Meta(max_length=200)] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.kind == "ratio") != (self.per is not None):
            raise InputError('`per` and `kind` = "ratio" go together: give both or neither')
        if self.kind == "sum" and self.of is None:
            raise InputError('`kind` "sum" needs `of`: "value" or "properties.NAME"')
        if self.kind in ("count", "share") and self.of is not None:
            raise InputError(f'`kind` "{self.kind}" takes no `of`: to add it up, use "sum"')

    def as_metric(self, name: str) -> Metric:
        """The declaration that the queries compute."""
        selections = [self, self.per] if self.per else [self]
        tally, binary = self.tally(), self.kind == "share"
        money = any(selection.is_money for selection in selections)
        return Metric(
            name=name,
            about=self.about or f"The plan's own {self.kind} of {self.event} events",
            numerator=Tally(tally.rows, "any", where=tally.where) if binary else tally,
            denominator=self.per.tally() if self.per else None,
            unit="share" if binary else "money" if money else "number",
            binary=binary,
            better=self.better,
            of_slates=any(selection.of_slates for selection in selections),
            needs=tuple(selection.need() for selection in selections),
        )


def _number(text: str) -> str:
    """The number that a property holds. Words, NaN and infinity are none."""
    number = f"TRY_CAST({text} AS DOUBLE)"
    return f"CASE WHEN ABS({number}) <= 1e15 THEN {number} END"


def _matches(field: str, wanted: Wanted) -> str:
    if isinstance(wanted, list):
        return "(" + " OR ".join(_matches(field, one) for one in wanted) + ")"
    if isinstance(wanted, Range):
        limits = ((">=", wanted.min), ("<=", wanted.max))
        tests = (f"{_number(field)} {sign} {end:.17e}" for sign, end in limits if end is not None)
        return " AND ".join(tests)
    if isinstance(wanted, bool):
        return f"{field} = '{str(wanted).lower()}'"
    if isinstance(wanted, str):
        return f"{field} = {sql_text(wanted)}"
    return f"{_number(field)} = {wanted:.17e}"
