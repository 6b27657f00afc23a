"""Stores a change to an experiment, whether the API or the console asks for it."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from armwise.model.experiment import Experiment
from armwise_service.experiments import lifecycle
from armwise_service.experiments.edit_history import signed
from armwise_service.web.runtime import Runtime, no_such_experiment

LONGEST_AUTHOR = 100

logger = logging.getLogger(__name__)


def edit(
    runtime: Runtime,
    key: str,
    author: str | None,
    change: Callable[[Experiment, datetime], Experiment],
    create: Callable[[datetime], Experiment] | None = None,
) -> Experiment:
    """The experiment as stored. `change` gets the latest revision."""
    author = signature(author)
    written = False

    def edited(experiments: Mapping[str, Experiment]) -> Experiment:
        nonlocal written
        current, now = experiments.get(key), datetime.now(UTC)
        if current is not None:
            result = change(current, now)
        elif create is not None:
            result = create(now)
        else:
            raise no_such_experiment(key)
        written = result is not current
        if not written:
            return result
        lifecycle.check_among(result, experiments.values(), now)
        return signed(result, author)

    stored = runtime.storage.definitions.update(edited)
    if written:
        runtime.reload_signal.announce()
        action = stored.history[-1].action
        details = {"experiment": key, "action": action, "revision": stored.revision, "by": author}
        logger.info("Experiment %s: %s", key, action, extra=details)
    return stored


def signature(author: str | None) -> str | None:
    """An author's name as the history keeps it."""
    return (author or "")[:LONGEST_AUTHOR] or None
