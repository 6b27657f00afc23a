"""A stored log that a test can change in every way, with its cache."""

import itertools
from collections import defaultdict

import msgspec
import pyarrow.parquet as pq

from armwise.incremental.cache import ArchivedFile, StoredEvents, locked
from armwise.queries.source import spans_read
from armwise.reporting.build import assess
from armwise.results.record import Record
from tests.support.logs import table_of


class World:
    """Files by type and day as in the archive, and the events that are not archived yet."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.files, self.recent, self.records = {}, [], defaultdict(Record)
        self._numbers = itertools.count()

    def write(self, events):
        by_day = defaultdict(list)
        for e in events:
            by_day[e["type"], e["time"].date()].append(e)
        for (kind, day), own in by_day.items():
            path = self.folder / f"{next(self._numbers)}.parquet"
            pq.write_table(table_of(own), path, row_group_size=20)
            self.files[ArchivedFile(path.name, kind, day, lambda path=path: path)] = own

    def rewrite(self, files, kept=lambda e: True):
        events = [e for file in files for e in self.files.pop(file) if kept(e)]
        for file in files:
            file.local().unlink()
        self.write(events)

    def erase(self, ids):
        def kept(e):
            return not ids & {e["user"], e.get("alias")}

        self.recent = list(filter(kept, self.recent))
        self.rewrite([file for file, own in self.files.items() if not all(map(kept, own))], kept)

    def stored(self):
        return StoredEvents(list(self.files), [table_of(self.recent)] if self.recent else [])

    def refresh(self, experiments, now):
        """The reports from the cache, as JSON."""
        spans = [spans_read(experiment, None) for experiment in experiments]
        with locked(self.cache) as cache, cache.open(self.stored(), spans) as events:
            return [self._report(experiment, events, now) for experiment in experiments]

    def from_scratch(self, experiment, now):
        """The report with no cache. What it decides goes on record."""
        log = self.stored().log([spans_read(experiment, None)])
        return self._report(experiment, log, now, record=True)

    def _report(self, experiment, events, now, *, record=False):
        before = self.records[experiment.key]
        made = assess(experiment, events, now, record=before)
        if record:
            self.records[experiment.key] = before.followed_by(made.news)
        return msgspec.to_builtins(made.report)

    def cached_bytes(self):
        return b"".join(path.read_bytes() for path in self.cache.rglob("*") if path.is_file())
