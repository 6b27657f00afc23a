"""Ids and amounts as apps write them. Each reader gives None for what it cannot be sure of."""

import re
from typing import Any

import msgspec

from armwise.errors import InputError
from armwise.model.values import Number, optional_identity

_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥₠-⃀]|[A-Z]{3})"
_MONEY = re.compile(rf"(-?)(?:{_CURRENCY}\s?)?(-?)([0-9][0-9.,'’\s]*?)\s?{_CURRENCY}?")
# Groups of two are India's. The decimal mark is never the one between the groups.
_DIGITS = re.compile(
    r"(?P<whole>[0-9]+|[1-9][0-9]{0,2}(?P<mark>\D)(?:[0-9]{2,3}(?P=mark))*[0-9]{3})"
    r"(?:(?!(?P=mark))[.,](?P<fraction>[0-9]+))?"
)
# A thousand times as much in one country as in another.
_AMBIGUOUS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_LONGEST_MONEY = 64


def first_id(*values: object) -> str | None:
    """The first that is an id: text or a whole number, and no placeholder such as `undefined`."""
    for value in values:
        if type(value) is str or type(value) is int:
            try:
                if (id := optional_identity(value, "id")) is not None:
                    return id
            except InputError:  # it is too long
                pass
    return None


def number(value: object, kind: Any = Number) -> float | None:
    """A number of that kind, also if it came as text."""
    try:
        return None if value is None else float(msgspec.convert(value, kind, strict=False))
    except msgspec.ValidationError:
        return None


def money(value: object) -> float | None:
    """A number, or text that was formatted for people, such as `$1,299.00` or `24,90 €`."""
    if not isinstance(value, str):
        return number(value)
    text = value.strip()
    if (plain := number(text)) is not None:
        return plain
    written = _MONEY.fullmatch(text) if len(text) <= _LONGEST_MONEY else None
    if not written or _AMBIGUOUS.fullmatch(written[3]):
        return None
    if not (digits := _DIGITS.fullmatch(written[3])):
        return None
    whole = int(re.sub(r"\D", "", digits["whole"]))
    return number(f"{written[1]}{written[2]}{whole}.{digits['fraction'] or 0}")
