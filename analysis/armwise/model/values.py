"""The small values that events, requests and definitions share, and their limits."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import msgspec

from armwise.errors import InputError

MAX_ID_BYTES = 256
MAX_SLATE_ITEMS = 500
MAX_OBJECT_BYTES = 4096
MAX_OBJECT_DEPTH = 8
# Far above any price or score, and low enough that sums of cubes stay finite.
MAX_MAGNITUDE = 1e15

# What programs and analytics tools print for a missing value, in lower case. Taken as an id, it
# would make many things one.
MISSING_WORDS = frozenset(
    {"", "null", "undefined", "none", "nil", "nan", "[object object]", "<na>", "n/a", "#n/a", "\\n"}
    | {"(not set)", "(none)", "(null)", "(unknown)", "(other)", "<null>", "<nil>", "unknown", "-"}
    | {"$multiple", "00000000-0000-0000-0000-000000000000"}
)
# This many characters are within MAX_ID_BYTES, whatever they are.
_SHORT = MAX_ID_BYTES // 4
_CONTAINERS = frozenset({dict, list})
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_3000 = datetime(3000, 1, 1, tzinfo=UTC)
_LAST_EPOCH_SECOND = _YEAR_3000.timestamp()

Number = Annotated[float, msgspec.Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=MAX_MAGNITUDE)]
Label = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_BYTES)]
JsonObject = dict[str, Any]
# It names a URL path, a file and a Prometheus label.
PlacementName = Annotated[
    str, msgspec.Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$(?!\n)", max_length=100)
]

# Two spellings arrive; each struct's __post_init__ leaves only the first.
if TYPE_CHECKING:
    Id = str
    OptionalId = str | None
    Instant = datetime
else:
    Id = Label | int
    OptionalId = Annotated[str, msgspec.Meta(max_length=MAX_ID_BYTES)] | int | None
    Instant = datetime | float


# These run for every id of every event, so each first lets a short, sound text pass in one step.
def clean_id(value: str | int, field: str) -> str:
    """An id as text. An integer means its digits."""
    if type(value) is str and len(value) <= _SHORT and value.strip():
        return value
    text = str(value)
    if not text.strip():
        raise InputError(f"`{field}` is blank")
    if len(text.encode()) > MAX_ID_BYTES:
        raise InputError(f"`{field}` is longer than {MAX_ID_BYTES} bytes")
    return text


def clean_ids(values: list[str], field: str) -> list[str]:
    """A list of ids as text."""
    try:
        if all(map(str.strip, values)) and max(map(len, values or [""])) <= _SHORT:
            return values
    except TypeError:  # there are integers
        pass
    return [clean_id(value, field) for value in values]


def optional_id(value: str | int | None, field: str) -> str | None:
    """An optional field as text. Blank means absent, as Go and protobuf write it."""
    if value is None or (type(value) is str and len(value) <= _SHORT and value.strip()):
        return value
    return clean_id(value, field) if str(value).strip() else None


def optional_identity(value: str | int | None, field: str) -> str | None:
    """An optional id by which events are matched or counted once. "undefined" is none."""
    if type(value) is str and len(value) <= _SHORT:
        return None if value.strip().lower() in MISSING_WORDS else value
    return (
        None
        if value is None or str(value).strip().lower() in MISSING_WORDS
        else clean_id(value, field)
    )


def required_identity(value: str | int, field: str) -> str:
    """The same, where an event means nothing without it."""
    return optional_identity(value, field) or _refuse_as_id(value, field)


def clean_user(value: str | int, field: str = "user") -> str:
    """A user's id as text, refusing the words that stand for a missing one."""
    return optional_identity(value, field) or _refuse_as_id(
        value, field, ": send an account or cookie id"
    )


def _refuse_as_id(value: str | int, field: str, advice: str = "") -> NoReturn:
    raise InputError(f"`{field}` is {clean_id(value, field)!r}, which is no id{advice}")


def clean_instant(value: datetime | float, field: str) -> datetime:
    """A moment in UTC, from a time with an offset or from epoch seconds."""
    if type(value) is datetime and value.tzinfo is UTC and _EPOCH <= value < _YEAR_3000:
        return value
    if not isinstance(value, datetime):
        if not 0 <= value < _LAST_EPOCH_SECOND:
            raise InputError(f"`{field}` is {value:.0f}: give epoch seconds, not milliseconds")
        return datetime.fromtimestamp(value, UTC)
    if value.tzinfo is None:
        raise InputError(f"`{field}` has no UTC offset: end it with Z or one like +01:00")
    if value < _EPOCH or value.year >= 3000:
        raise InputError(f"`{field}` is in the year {value.year}, outside 1970 to 2999")
    return value.astimezone(UTC)


def check_object(value: JsonObject, field: str) -> None:
    """Refuse an app's own data when it is past the limits on size and depth."""
    if not _CONTAINERS.isdisjoint(map(type, value.values())):
        _check_depth(value, field)
    if len(msgspec.json.encode(value)) > MAX_OBJECT_BYTES:
        raise InputError(f"`{field}` is larger than {MAX_OBJECT_BYTES} bytes of JSON")


def _check_depth(value: JsonObject, field: str) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_OBJECT_DEPTH):
        children = (c for node in level for c in (node.values() if type(node) is dict else node))
        level = [child for child in children if type(child) in _CONTAINERS]
        if not level:
            return
    raise InputError(f"`{field}` is nested deeper than {MAX_OBJECT_DEPTH} levels")
