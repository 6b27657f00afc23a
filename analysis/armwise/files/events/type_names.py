"""Which type of event a name in a table stands for."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pyarrow as pa

from armwise.errors import InputError
from armwise.files.names import closest, fold, quoted, suggest
from armwise.model.events import EVENT_TYPES, PURCHASE

SKIP = "skip"
# The field that `conversion:signup` or `action:play` sets.
LABELS = {"conversion": "goal", "action": "name"}

# What shops and trackers call our types. Their viewed lists stay actions, as each would be a second
# impression of a list that Armwise served.
_OTHER_NAMES = {
    "conversion": "purchase transaction buy order order_completed order_placed checkout_completed",
    "refund": "order_refunded",
    "click": "select_item list_click product_clicked",
    "visit": "page page_view page_viewed screen screen_view session_start first_visit first_open",
    "exposure": "experiment_viewed experiment_exposure",
}
_TYPES = {name: name for name in EVENT_TYPES} | {
    fold(name): kind for kind, names in _OTHER_NAMES.items() for name in names.split()
}


class Kind(NamedTuple):
    """A type of event, with the goal or name that its rows get if they have none."""

    type: str
    label: str | None = None


def parse_kind(text: str, name: str | None) -> Kind:
    """A type as a user gives it: `click`, `purchase`, `conversion:signup` or `action:play`."""
    kind, _, label = (part.strip() for part in text.partition(":"))
    kind = "conversion" if kind.lower() == PURCHASE else kind.lower()
    if kind not in EVENT_TYPES or (label and kind not in LABELS):
        choices = [PURCHASE, *EVENT_TYPES]
        hint = suggest(kind, choices) if kind not in EVENT_TYPES else ""
        raise InputError(
            f"{quoted(text)} is no type of event{hint}: give one of {', '.join(choices)}"
        )
    return Kind(kind, label or (name if kind == "action" else None))


def kind_named(name: str, mapped: Mapping[str, str]) -> Kind | None:
    """The type of the rows that have this name, or None to skip them. Any other is an action."""
    key = fold(name)
    given = next((kind for other, kind in mapped.items() if fold(other) == key), None)
    if given is None and key in _TYPES:
        return Kind(_TYPES[key])
    if given := given or mapped.get("*"):
        return None if given.lower() == SKIP else parse_kind(given, name)
    # As an action, a misspelt purchase would be missing from the revenue.
    if meant := closest(name, [PURCHASE, *EVENT_TYPES.keys() - {"action"}], likeness=0.82):
        raise InputError(
            f"`type` is {quoted(name)} (did you mean `{meant}`?): mend it, or say what it is "
            "with --map NAME=TYPE"
        )
    return Kind("action", name)


def names_a_type(column: Iterable[pa.ChunkedArray]) -> bool:
    """Whether a column is one of types of event, and not of kinds of order such as `online`."""
    return any(
        fold(name or "") in _TYPES for cells in column for name in cells.unique().to_pylist()
    )
