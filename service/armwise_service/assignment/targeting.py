"""Whether a user's attributes meet an experiment's conditions."""

import math
from typing import TypeVar

from armwise.model.audience import Choice, Condition, Targeting, Version, version_of
from armwise.model.values import JsonObject

End = TypeVar("End", float, Version)

_LOWEST_VERSION: Version = (), False
_HIGHEST_VERSION: Version = (10**18,), True


class Audience:
    """An experiment's conditions, all of which must hold."""

    def __init__(self, targeting: Targeting) -> None:
        self._rules = {name: _Rule(wanted) for name, wanted in targeting.items()}

    def first_unmet(self, attributes: JsonObject) -> str | None:
        """The first attribute that keeps a user out. A missing one always does."""
        for name, rule in self._rules.items():
            value = attributes.get(name)
            if value is None or not rule.admits(value if isinstance(value, list) else [value]):
                return name
        return None

    def excludes(self, other: "Audience") -> bool:
        """Whether some attribute has no value that both admit."""
        shared = self._rules.keys() & other._rules.keys()
        return any(self._rules[name].excludes(other._rules[name]) for name in shared)


class _Rule:
    def __init__(self, wanted: Choice | list[Choice] | Condition) -> None:
        self._allowed: frozenset[str] | None = None
        self._barred: frozenset[str] = frozenset()
        self._numbers: tuple[float, float] | None = None
        self._versions: tuple[Version, Version] | None = None
        if not isinstance(wanted, Condition):
            self._allowed = frozenset(map(_text, wanted if isinstance(wanted, list) else [wanted]))
            return
        self._barred = frozenset(map(_text, wanted.not_in or ()))
        if wanted.min is not None or wanted.max is not None:
            self._numbers = (
                -math.inf if wanted.min is None else wanted.min,
                math.inf if wanted.max is None else wanted.max,
            )
        if any(versions := wanted.versions):
            self._versions = versions[0] or _LOWEST_VERSION, versions[1] or _HIGHEST_VERSION

    def admits(self, values: list[object]) -> bool:
        texts = set(map(_text, values))
        if self._allowed is not None:
            return not texts.isdisjoint(self._allowed)
        return texts.isdisjoint(self._barred) and (
            not (self._numbers or self._versions) or any(map(self._is_within, values))
        )

    def _is_within(self, value: object) -> bool:
        if self._numbers and not self._numbers[0] <= _number(_text(value)) <= self._numbers[1]:
            return False
        if self._versions is None:
            return True
        # Sent as a number, 1.10 has already become 1.1.
        version = version_of(str(value)) if type(value) in (str, int) else None
        return version is not None and self._versions[0] <= version <= self._versions[1]

    def excludes(self, other: "_Rule") -> bool:
        for listing, judging in ((self, other), (other, self)):
            if listing._allowed is not None:
                return not any(judging.admits([text]) for text in listing._allowed)
        return _are_apart(self._numbers, other._numbers) or _are_apart(
            self._versions, other._versions
        )


def _are_apart(one: tuple[End, End] | None, other: tuple[End, End] | None) -> bool:
    return one is not None and other is not None and (one[1] < other[0] or other[1] < one[0])


def _text(value: object) -> str:
    """One spelling for 7, 7.0 and "7", for true and "true", and for "DE" and "de"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).casefold()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
