"""A place in the app that shows a list, and what it serves where no test has a say."""

import msgspec

from armwise.errors import InputError
from armwise.model.arm import Arm
from armwise.model.definition import Definition, Timeout
from armwise.model.events import Items
from armwise.model.history import Change
from armwise.model.values import PlacementName, clean_id


class Placement(
    msgspec.Struct, kw_only=True, forbid_unknown_fields=True, tag_field="kind", tag="placement"
):
    """Without a `default`, it serves the control of its first test."""

    name: PlacementName
    default: Arm | None = None
    timeout_ms: Timeout = 200
    fallback: Items = []
    revision: int = 0
    history: list[Change] = []

    def __post_init__(self) -> None:
        self.fallback = [clean_id(item, "fallback") for item in self.fallback]
        if self.default and self.default.placements:
            raise InputError("`default` is for this placement alone: leave its `placements` out")

    @property
    def key(self) -> str:
        """Its name among the experiments' keys, none of which has a colon."""
        return key_of_placement(self.name)

    def as_definition(self) -> Definition | None:
        """The default as a definition of one arm, which is called like any other."""
        if self.default is None:
            return None
        return Definition(
            key=self.key,
            control=self.default.name,
            arms=[msgspec.structs.replace(self.default, weight=1)],
            timeout_ms=self.timeout_ms,
            fallback=self.fallback,
        )


def key_of_placement(name: str) -> str:
    """The key under which a placement is stored and counted."""
    return f"placement:{name}"
