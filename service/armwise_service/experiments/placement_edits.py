"""Setting what a placement serves where no test has a say."""

from datetime import datetime

import msgspec
from msgspec.structs import replace

from armwise.model.history import Change
from armwise.model.placement import Placement
from armwise_service.experiments.lifecycle import ConflictError

_AUTHORED = ("default", "timeout_ms", "fallback")


def set_default(current: Placement | None, submitted: Placement, now: datetime) -> Placement:
    """The next revision, or the same one where nothing would change."""
    if current is None:
        return replace(submitted, revision=1, history=[Change(now, "create", 1)])
    if submitted.revision not in (0, current.revision):
        raise ConflictError(
            f"`revision` is {submitted.revision}, but {current.name!r} is now at "
            f"{current.revision}: someone changed it, so fetch it again and redo your edit"
        )
    before, after = msgspec.to_builtins(current), msgspec.to_builtins(submitted)
    fields = {
        name: (before[name], after[name]) for name in _AUTHORED if before[name] != after[name]
    }
    if not fields:
        return current
    revision = current.revision + 1
    history = [*current.history, Change(now, "update", revision, fields)]
    return replace(submitted, revision=revision, history=history)
