"""Makes several reports of one snapshot's events: from the cache, or else from the files."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial

import duckdb
import pyarrow as pa

from armwise.errors import InputError
from armwise.incremental.cache import Cache, locked
from armwise.model.experiment import Experiment
from armwise.queries.events import Events, open_events
from armwise.queries.source import EventLog, Limits, spans_read
from armwise.reporting.question import NOTHING_MORE, Asked, QuestionError
from armwise_service.archive import reporting
from armwise_service.archive.archive import Archive
from armwise_service.archive.catalogue import StoredCatalogue
from armwise_service.archive.snapshot import DataSnapshot, snapshot
from armwise_service.settings import Settings

logger = logging.getLogger(__name__)


class ReportEvents(ExitStack):
    """Opens nothing before a report asks. Lock `cache` before the snapshot is taken."""

    def __init__(
        self,
        taken: DataSnapshot,
        experiments: Sequence[Experiment],
        cache: Cache | None,
        limits: Limits,
    ) -> None:
        super().__init__()
        self._taken, self._cache, self._limits = taken, cache, limits
        # The experiments whose reports are made from the cache.
        self.cached = {e.key: e for e in experiments if cache and e.key in taken.changing}
        self._waiting = {e.key: e for e in experiments if e.start and e.key not in self.cached}
        self._from_cache: Events | None = None
        self._from_files: dict[str, Events] = {}
        self._files_engine = self.enter_context(ExitStack())

    @cached_property
    def _catalogue(self) -> pa.Table | None:
        return StoredCatalogue(self._taken.archive).read()

    def report(
        self, experiment: Experiment, as_of: datetime | None = None, asked: Asked = NOTHING_MORE
    ) -> reporting.Reported:
        """The report of one of the experiments. Ask once for each."""
        make = partial(
            reporting.make_report, self._taken, experiment, as_of, asked=asked, limits=self._limits
        )
        try:
            return make(events=self._events_of(experiment))
        except (InputError, OSError, duckdb.Error, pa.ArrowException) as error:
            if isinstance(error.__cause__, duckdb.OutOfMemoryException) or isinstance(
                error, QuestionError
            ):
                raise
            fault = str(error)
        # The fault may lie in the cache, or in a file that only another experiment reads.
        made = make()
        logger.warning("%s was reported on from its own files, after: %s", experiment.key, fault)
        return made

    def _events_of(self, experiment: Experiment) -> Events | EventLog:
        if not experiment.start:
            return EventLog()
        if self._cache and experiment.key in self.cached:
            if self._from_cache is None:
                spans = [spans_read(one, None) for one in self.cached.values()]
                stored = replace(self._taken.stored, catalogue=self._catalogue)
                opening = self._cache.open(stored, spans, self._limits)
                self._from_cache = self.enter_context(opening)
            return self._from_cache
        del self._waiting[experiment.key]
        if experiment.key not in self._from_files:
            self._open_files(experiment)
        return self._from_files[experiment.key]

    def _open_files(self, experiment: Experiment) -> None:
        """Waiting experiments share the engine while that at most doubles the bytes to read."""
        self._from_files = {}
        self._files_engine.close()
        sharing, files = [experiment], set(self._taken.files_of(experiment))
        most = 2 * sum(file.size for file in files)
        for other in self._waiting.values():
            together = files.union(self._taken.files_of(other))
            if sum(file.size for file in together) <= most:
                sharing, files = [*sharing, other], together
        log = replace(self._taken.local_log(sharing), catalogue=self._catalogue)
        opening = open_events(log, limits=self._limits)
        events = self._files_engine.enter_context(opening)
        self._from_files = {one.key: events for one in sharing}


def drop_unneeded(taken: DataSnapshot, cache: Cache | None) -> None:
    """Delete the downloads of files that have gone, and what only settled experiments needed."""
    if downloads := taken.archive.downloads:
        downloads.prune(taken.downloaded, [*taken.listing.live, *taken.listing.replaced])
    if cache and taken.changing:
        cache.keep_only(taken.changing)
    elif cache:
        cache.clear()


def clean_cache(
    settings: Settings,
    wait_seconds: float,
    archive: Archive | None = None,
    limits: Limits | None = None,
) -> bool:
    """Remove the events that have been erased. False if the cache cannot be locked."""
    if not settings.cache_folder.exists():
        return True
    with locked(settings.cache_folder, wait_seconds) as cache:
        if cache is None:
            return False
        with snapshot(settings, archive=archive, with_outbox=False) as taken:
            drop_unneeded(taken, cache)
            with cache.open(taken.stored, (), limits):
                return True
