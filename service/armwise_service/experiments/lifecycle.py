"""What may happen to an experiment: draft -> running <-> paused -> stopped.

Each function returns the next revision, or the same one where nothing would change, so that a
command is safe to repeat.
"""

from collections.abc import Iterable
from datetime import datetime
from types import GenericAlias
from typing import Any

import msgspec
from msgspec.structs import replace

from armwise.errors import InputError
from armwise.model.definition import Definition
from armwise.model.experiment import Action, Change, Experiment, Moment, Pause

# An update that leaves these out keeps them.
KEPT = ("seed", "start", "stop")
# What GET shows and only a command changes: field -> that command.
_SET_BY = {
    "pauses": "pause",
    "state": "start, pause or stop",
    "shipped": "stop --ship",
    "unblinded": "unblind",
}


class ConflictError(InputError):
    """The request is well formed, but the experiment's state or past rules it out."""


def create(submitted: Experiment, now: datetime) -> Experiment:
    """A new experiment. Imported history may bring its own start, stop, pauses and edits."""
    created = replace(Experiment(**_authored(submitted)), seed=submitted.hash_seed)
    if submitted.pauses and created.start is None:
        raise InputError("`pauses` needs a `start`")
    created = replace(created, pauses=submitted.pauses)
    if created.state_at(now) == "stopped" and submitted.shipped in created.shares:
        created = replace(created, shipped=submitted.shipped, unblinded=submitted.unblinded)
    if submitted.history and created.start is not None and created.start <= now:
        # Without its edits, a later stop or override would pass for one that was planned.
        past = _checked_history(submitted.history, now)
        created = replace(created, history=past, revision=len(past), unblinded=submitted.unblinded)
    _refuse_commands(submitted, as_of(created, now))
    return _recorded(created, "update" if created.history else "create", now)


def update(current: Experiment, submitted: Experiment, now: datetime) -> Experiment:
    """The experiment with an edited definition. A `revision` in the edit must be the latest."""
    if submitted.revision not in (0, current.revision):
        raise ConflictError(
            f"`revision` is {submitted.revision}, but {current.key!r} is now at "
            f"{current.revision}: someone changed it, so fetch it again and redo your edit"
        )
    _refuse_commands(submitted, as_of(current, now))
    fields = _authored(submitted)
    fields |= {name: getattr(current, name) for name in KEPT if fields[name] is None}
    edited = Experiment(**msgspec.structs.asdict(current) | fields)
    if current.start is not None and current.start <= now:
        _refuse_frozen(current, edited, now)
        _refuse_past_stop(current, edited, now)
        _refuse_revaluing(current, edited)
    changes = _differences(current, edited, Definition.__struct_fields__)
    return _recorded(edited, "update", now, changes) if changes else current


def start(current: Experiment, now: datetime) -> Experiment:
    """Start a draft, or resume a paused experiment."""
    match current.state_at(now):
        case "draft":
            return _recorded(replace(current, start=now), "start", now)
        case "paused":
            return _recorded(replace(current, pauses=_ended(current.pauses, now)), "resume", now)
        case "stopped":
            raise ConflictError(f"{current.key!r} has stopped: to run it again, use a new key")
    return current


def pause(current: Experiment, now: datetime) -> Experiment:
    """Give everyone the control until the next start."""
    match current.state_at(now):
        case "running":
            return _recorded(replace(current, pauses=[*current.pauses, Pause(now)]), "pause", now)
        case "paused":
            return current
        case "draft" if current.start is not None:
            raise ConflictError(
                f"{current.key!r} starts at {current.start:%Y-%m-%d %H:%M} UTC: to hold it back, "
                "give it a later `start`"
            )
        case state:
            raise ConflictError(f"{current.key!r} is not running: its state is {state}")


def stop(current: Experiment, now: datetime, ship: str | None = None) -> Experiment:
    """End the experiment. An arm may also be shipped later, as a look may follow the stop."""
    if ship is not None and ship not in current.shares:
        raise InputError(f"`ship` is {ship!r}, but the arms are {', '.join(current.shares)}")
    state = current.state_at(now)
    if state == "draft":
        raise ConflictError(f"{current.key!r} has not started, so there is nothing to stop")
    stopped = replace(current, shipped=ship or current.shipped)
    if state != "stopped":
        stopped = replace(stopped, stop=now, pauses=_ended(current.pauses, now))
    changes = _differences(current, stopped, ("stop", "shipped"))
    return _recorded(stopped, "stop", now, changes) if changes else current


def unblind(current: Experiment, now: datetime) -> Experiment:
    """Let reports show outcomes by arm from now on, and record when."""
    if not current.plan.blind:
        raise ConflictError(f"{current.key!r} is not blind: its `plan.blind` is false")
    if current.state_at(now) == "draft":
        raise ConflictError(f"{current.key!r} has not started: set `plan.blind` to false instead")
    if current.unblinded is not None:
        return current
    return _recorded(replace(current, unblinded=now), "unblind", now)


def check_among(experiment: Experiment, stored: Iterable[Experiment], now: datetime) -> None:
    """Refuse an experiment that cannot live beside the stored ones, of which it may be an edit."""
    others = {other.key: other for other in stored}
    before = others.pop(experiment.key, None)
    layer = None if experiment.state_at(now) == "stopped" else experiment.layer
    for other in others.values():
        # Reports are files named by key, and many file systems ignore case.
        if other.key.lower() == experiment.key.lower():
            raise ConflictError(f"`key` differs from {other.key!r} only in case: choose another")
        if (
            layer
            and other.layer
            and layer.overlaps(other.layer)
            and other.state_at(now) != "stopped"
        ):
            is_draft = other.state_at(now) == "draft"
            raise ConflictError(
                f"`layer` overlaps {other.key!r}, which holds {list(other.layer.range)} of "
                f"{layer.name!r}: choose a free range, or "
                + ("take the `layer` out of that draft" if is_draft else "stop that experiment")
            )
        # A pair that is stored already may be paused, resumed and edited, but not started.
        if _split_alike(experiment, other, now) and not (
            before and before.start == experiment.start and _split_alike(before, other, now)
        ):
            raise ConflictError(
                f"`seed` is also that of {other.key!r}, so both would split users alike and each "
                "would show the other's effect: choose another seed, or put both in one `layer`"
            )


def as_of(experiment: Experiment, now: datetime) -> Experiment:
    """The experiment with its `state` up to date: a scheduled start or stop makes no revision."""
    return replace(experiment, state=experiment.state_at(now))


def _authored(definition: Definition) -> dict[str, Any]:
    return {name: getattr(definition, name) for name in Definition.__struct_fields__}


def _refuse_commands(submitted: Experiment, actual: Experiment) -> None:
    """Someone who writes `state = "paused"` must not be left to believe that it worked."""
    for name, command in _SET_BY.items():
        if getattr(submitted, name) not in (None, [], "draft", getattr(actual, name)):
            raise ConflictError(f"`{name}` cannot be set in a definition: use {command}")


def _refuse_frozen(current: Experiment, edited: Experiment, now: datetime) -> None:
    before = current.frozen_parts() | {"start": current.start}
    after = edited.frozen_parts() | {"start": edited.start}
    if current.state_at(now) == "stopped":
        before["stop"], after["stop"] = current.stop, edited.stop
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        raise ConflictError(
            f"{', '.join(f'`{name}`' for name in changed)} cannot change once {current.key!r} "
            "has started: to test something else, use a new key"
        )
    if edited.traffic < current.traffic:
        raise ConflictError(
            f"`traffic` may only grow once {current.key!r} has started, and is "
            f"{current.traffic:g}: pause it, or use a new key"
        )


def _refuse_past_stop(current: Experiment, edited: Experiment, now: datetime) -> None:
    if edited.stop != current.stop and edited.stop is not None and edited.stop < now:
        raise ConflictError(
            f"`stop` cannot be set to a past moment once {current.key!r} has started, as the day "
            "could be chosen by its results: stop it now, or give a moment to come"
        )


def _refuse_revaluing(current: Experiment, edited: Experiment) -> None:
    """Orders in a new currency may turn up at any time, but what was converted stays as it is."""
    old, new = current.plan, edited.plan
    if old.currency not in (None, new.currency):
        raise ConflictError(
            f"`plan.currency` cannot change once {current.key!r} has started: keep {old.currency!r}"
        )
    for currency, rate in old.rates.items():
        if new.rates.get(currency) != rate:
            raise ConflictError(
                f"`plan.rates` may only gain currencies once {current.key!r} has started: keep "
                f"{currency!r} at {rate}"
            )


def _split_alike(one: Experiment, other: Experiment, now: datetime) -> bool:
    """Whether both can enrol a user, whose arm in one then tells their arm in the other."""
    one_layer = one.layer and other.layer and one.layer.name == other.layer.name
    stopped = "stopped" in (one.state_at(now), other.state_at(now))
    return one.hash_seed == other.hash_seed and not (one_layer or stopped)


def _checked_history(history: list[Change], now: datetime) -> list[Change]:
    """The history that an export brings. Reports read it, so it must be one that we could write."""
    advice = "give it as it was exported, or leave it out"
    moments = [*(change.at for change in history), now]
    if moments != sorted(moments) or history[0].action != "create":
        raise InputError(f"`history` must run from `create` up to the present: {advice}")
    types = {field.name: field.type for field in msgspec.structs.fields(Experiment)}
    types["start"] = types["stop"] = Moment | None
    for change in history:
        for name, values in change.fields.items():
            try:
                msgspec.convert(values, GenericAlias(list, types[name]))
            except (KeyError, msgspec.ValidationError):
                raise InputError(f"`history` has a faulty change to {name!r}: {advice}") from None
    return [replace(change, revision=number) for number, change in enumerate(history, 1)]


def _ended(pauses: list[Pause], now: datetime) -> list[Pause]:
    """The pauses, with the one that is under way ended now."""
    return [Pause(p.start, now) if p.covers(now) else p for p in pauses]


def _differences(
    before: Experiment, after: Experiment, names: Iterable[str]
) -> dict[str, tuple[Any, Any]]:
    pairs = {name: (getattr(before, name), getattr(after, name)) for name in names}
    return {
        name: (msgspec.to_builtins(old), msgspec.to_builtins(new))
        for name, (old, new) in pairs.items()
        if old != new
    }


def _recorded(
    experiment: Experiment,
    action: Action,
    now: datetime,
    fields: dict[str, tuple[Any, Any]] | None = None,
) -> Experiment:
    revision = experiment.revision + 1
    history = [*experiment.history, Change(now, action, revision, fields or {})]
    return as_of(replace(experiment, revision=revision, history=history), now)
