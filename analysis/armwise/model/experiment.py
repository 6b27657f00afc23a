"""A definition together with what has happened to it."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from armwise.errors import InputError
from armwise.model.definition import Definition

State = Literal["draft", "running", "paused", "stopped"]
Action = Literal["create", "update", "start", "pause", "resume", "stop", "unblind"]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Pause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A time in which nobody was enrolled. `end` is null while it lasts."""

    start: Moment
    end: Moment | None = None

    def __post_init__(self) -> None:
        if self.end is not None and self.end < self.start:
            raise InputError("a pause's `end` is before its `start`")

    def covers(self, moment: datetime) -> bool:
        """Whether the pause is under way at a moment."""
        return self.start <= moment and (self.end is None or moment < self.end)


class Change(msgspec.Struct, frozen=True):
    """One entry of the history. `fields` maps each changed field to [before, after]."""

    at: Moment
    action: Action
    revision: int
    fields: dict[str, tuple[Any, Any]] = {}
    # As the caller named itself: keys do not tell people apart.
    by: str | None = None


class Experiment(Definition, kw_only=True):
    """What the service stores and a report reads. A definition file reads as one with no past."""

    # As of when it was written out; `state_at` is the truth.
    state: State = "draft"
    revision: int = 0
    pauses: list[Pause] = []
    shipped: str | None = None
    unblinded: Moment | None = None
    history: list[Change] = []

    def state_at(self, moment: datetime) -> State:
        """The state that the recorded times give at a moment."""
        if self.stop is not None and self.stop <= moment:
            return "stopped"
        if self.start is None or moment < self.start:
            return "draft"
        return "paused" if self.pauses and any(p.covers(moment) for p in self.pauses) else "running"

    @property
    def in_effect_since(self) -> datetime | None:
        """When the start came or, if it was backdated, was set. None with no history or start."""
        if not self.history or self.start is None:
            return None
        set_at = [c.at for c in self.history if c.action == "create" or "start" in c.fields]
        return max([self.start, *set_at])

    @property
    def live_since(self) -> datetime | None:
        """The same, but no earlier than when it was brought here with its history.

        That moment is the one kind of update that changes no field.
        """
        since = self.in_effect_since
        brought = (c.at for c in self.history if c.action == "update" and not c.fields)
        return since and max([since, *brought])

    def edits_of(self, field: str) -> list[tuple[datetime, Any]]:
        """When a field was changed after the start was in effect, and its value until then."""
        since = self.in_effect_since
        return [
            (change.at, change.fields[field][0])
            for change in self.history
            if since and change.at > since and field in change.fields
        ]

    @property
    def planned_stop(self) -> datetime | None:
        """The stop that was known at the start."""
        edits = self.edits_of("stop")
        return msgspec.convert(edits[0][1], datetime | None) if edits else self.stop
