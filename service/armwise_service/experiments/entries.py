"""What the service stores under a key: an experiment, a placement, or the trace of a deletion."""

from collections.abc import Mapping

import msgspec

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.model.placement import Placement


class Deleted(msgspec.Struct, frozen=True, tag_field="kind", tag="deleted"):
    """Stands in a deleted draft's place, with a revision that beats every copy of it."""

    key: str
    revision: int


Entry = Experiment | Placement | Deleted
Entries = Mapping[str, Entry]
Experiments = Mapping[str, Experiment]


class _Kind(msgspec.Struct):
    kind: str | None = None


def decode_entry(stored: bytes | msgspec.Raw) -> Entry:
    """An entry from its JSON, in which only an experiment has no `kind`."""
    try:
        if msgspec.json.decode(stored, type=_Kind).kind is None:
            return msgspec.json.decode(stored, type=Experiment)
        entry: Entry = msgspec.json.decode(stored, type=Placement | Deleted)
    except msgspec.DecodeError as error:
        raise InputError(f"a stored experiment cannot be read: {error}") from None
    return entry


def experiments_in(entries: Entries) -> dict[str, Experiment]:
    """The experiments, by key."""
    return {key: entry for key, entry in entries.items() if isinstance(entry, Experiment)}


def placements_in(entries: Entries) -> dict[str, Placement]:
    """The placements that have been given a default, by name."""
    return {entry.name: entry for entry in entries.values() if isinstance(entry, Placement)}
