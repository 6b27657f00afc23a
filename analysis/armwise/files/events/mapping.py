"""What a user says about a table that is not in Armwise's own form."""

import os
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from armwise.errors import InputError
from armwise.files.definitions import read_fields
from armwise.files.events.type_names import SKIP, parse_kind
from armwise.files.fields import explain
from armwise.files.names import quoted, suggest
from armwise.files.text import FilePath
from armwise.model.columns import EVENT_SCHEMA

# Besides an event's own fields, a purchase's row may describe the one line that it is.
LINE_FIELDS = ("price", "quantity", "category")
# A fingerprint of the columns that are no field, by which two lines may differ.
OTHER_CELLS = "other_cells"
OBJECT_FIELDS = ("attributes", "properties", "anchor")
FIELDS = (*EVENT_SCHEMA.names, *LINE_FIELDS)


class EventMapping(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """How to read events from a table. docs/importing.md explains each field."""

    # Field -> the column that holds it. An empty name says that no column does.
    columns: dict[str, str] = {}
    # A name in the type column -> the type that it stands for, or "skip". "*" is any other name.
    events: dict[str, str] = {}
    # The type of every row.
    type: str | None = None
    tracker: Literal["ga4", "snowplow"] | None = msgspec.field(default=None, name="from")
    sql: str | None = None
    order_value: Literal["line", "total"] | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        for field in self.columns:
            whole, _, part = field.partition(".")
            if field not in FIELDS and not (part and whole in OBJECT_FIELDS):
                hint = suggest(field, FIELDS) or ": write FIELD=COLUMN, as in user=customer"
                raise InputError(f"{quoted(field)} is no field of an event{hint}")
        for name, kind in self.events.items():
            if kind.lower() != SKIP:
                parse_kind(kind, name)
        if self.type is not None:
            parse_kind(self.type, None)


MappingSource = EventMapping | FilePath | Mapping[str, Any] | None


def mapping_of(source: MappingSource) -> EventMapping:
    """The mapping that a file or a dict gives."""
    if isinstance(source, str | os.PathLike):
        return read_fields(source, EventMapping, "a mapping may have [columns] and [events]")
    try:
        return msgspec.convert(source or {}, EventMapping)
    except msgspec.ValidationError as error:
        raise InputError(explain(error, source, EventMapping)) from None
