"""The fields of an event that a metric can read, and the filters on them, as SQL."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Literal

import msgspec
from msgspec import inspect

from armwise.errors import InputError
from armwise.metrics.quantities import FIELD_NAME, sql_field, sql_text
from armwise.model.events import EVENT_TYPES
from armwise.model.values import MAX_MAGNITUDE, MAX_SLATE_ITEMS, Number

PROPERTY = "properties."
# What a click takes from the impression that showed its item.
OF_THE_LIST = ("placement", "model", "rank")

FieldName = Annotated[str, msgspec.Meta(pattern=FIELD_NAME, max_length=256)]
Text = Annotated[str, msgspec.Meta(max_length=256)]
_Scalar = Text | bool | Number


class Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Numbers from `min` to `max`, both included."""

    min: Number | None = None
    max: Number | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise InputError("a range needs `min`, `max` or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError("`min` is above `max`")


Wanted = _Scalar | Annotated[list[_Scalar], msgspec.Meta(min_length=1, max_length=100)] | Range


@dataclass(frozen=True)
class Field:
    """A field of an event. A property can hold anything, and is read as text."""

    name: str
    sql: str
    holds: Literal["text", "a number", "true or false", "anything"]
    # The list of which `sql` reads one `element`.
    within: str | None = None
    least: float = -MAX_MAGNITUDE
    most: float = MAX_MAGNITUDE
    whole: bool = False

    @property
    def number(self) -> str:
        """SQL for the number that it holds. Words, NaN and infinity are none."""
        if self.holds != "anything":
            return self.sql
        number = f"TRY_CAST({self.sql} AS DOUBLE)"
        return f"CASE WHEN ABS({number}) <= 1e15 THEN {number} END"

    def matches(self, wanted: Wanted) -> str:
        """SQL for a filter. A list matches if any of its elements does."""
        if isinstance(wanted, Range):
            self._check_number(wanted.min, wanted.max)
            ends = ((">=", wanted.min), ("<=", wanted.max))
            test = " AND ".join(
                f"{self.number} {is_} {at:.17e}" for is_, at in ends if at is not None
            )
        else:
            values: dict[str, list[str]] = {}
            for one in wanted if isinstance(wanted, list) else [wanted]:
                read, value = self._compared(one)
                values.setdefault(read, []).append(value)
            test = " OR ".join(f"{read} IN ({', '.join(own)})" for read, own in values.items())
        if self.within:
            return f"ARRAY_LENGTH(LIST_FILTER({self.within}, lambda element: {test})) > 0"
        return f"({test})"

    def _compared(self, value: str | bool | float) -> tuple[str, str]:
        """SQL for the field, and for a value in the form in which events have it."""
        if isinstance(value, bool) and self.holds == "true or false":
            return f"COALESCE({self.sql}, FALSE)", str(value).upper()
        if isinstance(value, bool) and self.holds == "anything":
            return self.sql, sql_text(str(value).lower())
        if isinstance(value, str) and self.holds in ("text", "anything"):
            return self.sql, sql_text(self._as_stored(value))
        if isinstance(value, str | bool):
            raise self._cannot_be(msgspec.json.encode(value).decode())
        if self.holds == "text" and value == int(value):
            return self.sql, sql_text(str(int(value)))
        self._check_number(value, value)
        return self.number, f"{value:.17e}"

    def _as_stored(self, text: str) -> str:
        if self.holds == "text" and not text.strip():
            raise InputError(f"`{self.name}` is never blank, so nothing could match")
        tidy = {"goal": str.lower, "currency": str.upper}.get(self.name)
        return tidy(text.strip()) if tidy else text

    def _check_number(self, low: float | None, high: float | None) -> None:
        if self.holds not in ("a number", "anything"):
            raise self._cannot_be(f"{low:g}" if low == high else "in a range")
        if high is not None and high < self.least:
            raise self._cannot_be(f"below {self.least:g}")
        if low is not None and low > self.most:
            raise self._cannot_be(f"above {self.most:g}")
        if self.whole and low is not None and high is not None and math.ceil(low) > high:
            raise self._cannot_be("a fraction")

    def _cannot_be(self, what: str) -> InputError:
        return InputError(
            f"`{self.name}` holds {self.holds} and is never {what}, so nothing could match"
        )


def reaches_rank(wanted: Wanted) -> str:
    """SQL for an impression with enough items for a click on one to have such a `rank`."""
    if isinstance(wanted, Range):
        wanted = wanted.min or 1
    least = min(map(float, wanted if isinstance(wanted, list) else [wanted]))
    return f"ARRAY_LENGTH(items) >= {max(math.ceil(least), 1)}"


def field_of(event: str, name: str, asked_by: str) -> Field:
    """A field by the name under which it is sent, or `properties.NAME`."""
    if name.startswith(PROPERTY):
        return Field(name, sql_field("properties", name.removeprefix(PROPERTY)), "anything")
    if name in (known := fields_by_name(event)):
        return known[name]
    inner = [one for one in known if name in one.split(".")]
    close = inner or get_close_matches(name.lower(), known, 1)
    advice = f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}."
    raise InputError(
        f"`{asked_by}` names {name!r}, which {'an' if event[0] in 'aeiou' else 'a'} {event} lacks: "
        f"{advice} A property is named as {PROPERTY + name!r}"
    )


@cache
def fields_by_name(event: str) -> dict[str, Field]:
    """Every field of a type of event but its properties. A dot reaches into an object."""
    found = list(_fields_in(inspect.type_info(EVENT_TYPES[event]), "", ""))
    if event == "click":
        found += [one for one in fields_by_name("impression").values() if one.name in OF_THE_LIST]
        found.append(Field("rank", "rank", "a number", least=1, most=MAX_SLATE_ITEMS, whole=True))
    return {field.name: field for field in found}


def _fields_in(info: inspect.Type, name: str, sql: str) -> Iterator[Field]:
    # The first of a union's types is the one that is stored.
    match info.types[0] if isinstance(info, inspect.UnionType) else info:
        case inspect.StructType(fields=fields):
            for one in fields:
                column = f"{one.name}_id" if one.name in ("user", "order") else one.name
                own = f"{sql}.{column}" if name else column
                yield from _fields_in(one.type, f"{name}.{one.name}".lstrip("."), own)
        case inspect.ListType(item_type=element):
            yield from (replace(one, within=sql) for one in _fields_in(element, name, "element"))
        case inspect.StrType():
            yield Field(name, sql, "text")
        case inspect.BoolType():
            yield Field(name, sql, "true or false")
        case inspect.FloatType(ge=least, le=most):
            yield Field(name, sql, "a number", least=least or 0, most=most or MAX_MAGNITUDE)
        case inspect.DateTimeType():
            yield Field(name, f"({sql} / 1e6)", "a number", least=0)
