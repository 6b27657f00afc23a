"""Who may enter an experiment: conditions on attributes, and a slice of a layer."""

import re
from typing import Annotated

import msgspec

from armwise.errors import InputError
from armwise.model.values import Label, Number

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Choice = Label | Number | bool
Choices = Annotated[list[Choice], msgspec.Meta(min_length=1, max_length=1000)]
# The numbers without their trailing zeros, and whether it is a release and no preview of one.
Version = tuple[tuple[int, ...], bool]

_VERSION = re.compile(r"[vV]?(\d{1,18}(?:\.\d{1,18})*)(?:(-.+|[A-Za-z].*)|[+ ].*)?", re.ASCII)


def version_of(text: str) -> Version | None:
    """A value by which "1.10" sorts after "1.9", and "2.0-beta" before "2". None for no version."""
    if (found := _VERSION.fullmatch(text.strip())) is None:
        return None
    numbers = list(map(int, found[1].split(".")))
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers), found[2] is None


class Condition(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """What an attribute must be, where a value or a list of values cannot say it."""

    not_in: Choices | None = None
    min: Number | None = None
    max: Number | None = None
    min_version: Label | None = None
    max_version: Label | None = None

    def __post_init__(self) -> None:
        if all(value is None for value in msgspec.structs.astuple(self)):
            raise InputError(
                "a condition needs `not_in`, `min`, `max`, `min_version` or `max_version`"
            )
        if self.min is not None and self.max is not None and self.max < self.min:
            raise InputError("`max` is below `min`, so nobody would match")
        lowest, highest = self.versions
        if lowest and highest and highest < lowest:
            raise InputError("`max_version` is below `min_version`, so nobody would match")

    @property
    def versions(self) -> tuple[Version | None, Version | None]:
        """The lowest and the highest version that it admits, where it has them."""
        return _limit(self.min_version, "min_version"), _limit(self.max_version, "max_version")


def _limit(text: str | None, field: str) -> Version | None:
    if text is not None and not re.fullmatch(r"[vV]?\d{1,18}(\.\d{1,18})*", text, re.ASCII):
        raise InputError(f'`{field}` is {text!r}: give numbers and dots as text, such as "1.10.2"')
    return version_of(text) if text else None


Targeting = Annotated[dict[str, Choice | Choices | Condition], msgspec.Meta(max_length=50)]


class Layer(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The slice [from, to) of a layer's users. Experiments in one layer never share a user."""

    name: Label
    range: tuple[Share, Share]

    def __post_init__(self) -> None:
        if self.range[0] >= self.range[1]:
            raise InputError("`range` is empty: give [from, to], such as [0, 0.5]")

    def overlaps(self, other: "Layer") -> bool:
        """Whether a user could be in both slices."""
        return (
            self.name == other.name
            and self.range[0] < other.range[1]
            and other.range[0] < self.range[1]
        )
