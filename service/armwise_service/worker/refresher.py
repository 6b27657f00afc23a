"""Decides when which reports are made again."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

from armwise.model.experiment import Experiment
from armwise_service.archive.archive import last_edited
from armwise_service.log.rejections import read_rejected
from armwise_service.log.reports import Stamp
from armwise_service.storage import Storage
from armwise_service.worker.reporter import Outcome

# After a refresh comes a rest of this many times its CPU time, so it takes a fifth of a core.
_REST = 4
# With no new events a report still changes with the clock: users mature, and looks fall due.
# It divides a day, so the first refresh after midnight takes that midnight's look.
_CLOCK_SECONDS = 900
# An experiment that is over changes only by a late refund.
_SETTLED_SECONDS = 86_400


class Refresher:
    """`report` makes and stores the reports of some keys."""

    def __init__(
        self,
        storage: Storage,
        report: Callable[[Sequence[str]], Outcome],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._storage = storage
        self._report = report
        self._clock = clock
        self._due = 0.0
        self._revisions: dict[str, int] = {}
        # What all reports were last made from.
        self._inputs: tuple[object, ...] | None = None

    def tick(self) -> None:
        """Report at once on a changed definition, and on everything else when its time comes."""
        experiments = self._storage.definitions.current
        changed = [key for key, e in experiments.items() if self._revisions.get(key) != e.revision]
        if self._clock() >= self._due:
            self._refresh_all(experiments)
        elif changed and not self._report(changed).succeeded:
            self._inputs = None
        self._revisions = {key: experiment.revision for key, experiment in experiments.items()}

    def _refresh_all(self, experiments: Mapping[str, Experiment]) -> None:
        log, reports, began = self._storage.log, self._storage.reports, self._clock()
        stamps, edited = reports.stamps(), last_edited(log)
        rejected = read_rejected(log).periods
        inputs = (log.backlog().position, rejected, edited, began // _CLOCK_SECONDS)
        keys = [
            key
            for key, experiment in experiments.items()
            if (stamp := stamps.get(key)) is None
            or stamp.revision != experiment.revision
            or (inputs != self._inputs and _may_have_moved(experiment, stamp, edited, began))
        ]
        outcome = self._report(keys) if keys else Outcome(True, 0)
        rest = max(self._storage.settings.report_seconds, _REST * outcome.cpu_seconds)
        self._due = self._clock() + rest
        self._inputs = inputs if outcome.succeeded else None
        if outcome.succeeded:
            reports.confirm(began)


def _may_have_moved(experiment: Experiment, stamp: Stamp, edited: float, now: float) -> bool:
    if experiment.state_at(datetime.fromtimestamp(now, UTC)) == "draft":
        return False
    return not stamp.is_settled(experiment.revision, edited) or stamp.as_of < now - _SETTLED_SECONDS
