"""Stores a change to an experiment or a placement, whether the API or the console asks for it."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

from armwise.model.experiment import Experiment
from armwise.model.placement import Placement
from armwise_service.experiments import lifecycle
from armwise_service.experiments.clashes import check_among, check_flags
from armwise_service.experiments.edit_history import signed
from armwise_service.experiments.entries import (
    Deleted,
    Entries,
    Entry,
    experiments_in,
    placements_in,
)
from armwise_service.experiments.placement_edits import set_default
from armwise_service.web.runtime import Runtime, no_such_experiment

LONGEST_AUTHOR = 100

E = TypeVar("E", bound=Entry)

logger = logging.getLogger(__name__)


def edit(
    runtime: Runtime,
    key: str,
    author: str | None,
    change: Callable[[Experiment, datetime], Experiment],
    create: Callable[[datetime], Experiment] | None = None,
    *,
    is_copy: bool = False,
) -> Experiment:
    """The experiment as stored. `change` gets the latest revision."""

    def edited(entries: Entries, now: datetime) -> Experiment:
        current = entries.get(key)
        if isinstance(current, Experiment):
            if (result := change(current, now)) is current:
                return current
        elif create is None:
            raise no_such_experiment(key)
        elif isinstance(current, Deleted):
            result = lifecycle.after_deletion(create(now), current)
        else:
            result = create(now)
        check_among(result, experiments_in(entries).values(), now, is_copy=is_copy)
        check_flags(result, entries, now)
        return signed(result, signature(author))

    return _store(runtime, author, edited)


def delete(
    runtime: Runtime, key: str, author: str | None, check: Callable[[Experiment], None]
) -> None:
    """Delete a draft, if `check` raises nothing for its latest revision."""

    def deleted(entries: Entries, now: datetime) -> Deleted:
        match current := entries.get(key):
            case Deleted():
                return current
            case Experiment():
                check(current)
                return lifecycle.delete(current, now)
        raise no_such_experiment(key)

    _store(runtime, author, deleted)


def edit_placement(runtime: Runtime, submitted: Placement, author: str | None) -> Placement:
    """The placement as stored."""

    def edited(entries: Entries, now: datetime) -> Placement:
        current = placements_in(entries).get(submitted.name)
        result = set_default(current, submitted, now)
        check_flags(result, entries, now)
        return result if result is current else signed(result, signature(author))

    return _store(runtime, author, edited)


def signature(author: str | None) -> str | None:
    """An author's name as the history keeps it."""
    return (author or "")[:LONGEST_AUTHOR] or None


def _store(runtime: Runtime, author: str | None, change: Callable[[Entries, datetime], E]) -> E:
    written = False

    def changed(entries: Entries) -> E:
        nonlocal written
        result = change(entries, datetime.now(UTC))
        written = result is not entries.get(result.key)
        return result

    stored = runtime.storage.definitions.update(changed)
    if written:
        runtime.reload_signal.announce()
        _log(stored, signature(author))
    return stored


def _log(stored: Entry, author: str | None) -> None:
    action = "delete" if isinstance(stored, Deleted) else stored.history[-1].action
    kind, name = (
        ("placement", stored.name) if isinstance(stored, Placement) else ("experiment", stored.key)
    )
    details = {kind: name, "action": action, "revision": stored.revision, "by": author}
    logger.info("%s %s: %s", kind.capitalize(), name, action, extra=details)
