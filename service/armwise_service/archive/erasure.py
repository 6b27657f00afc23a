"""Erases one person from the outbox, the log, the archive, reports and cache, for good."""

import time
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise_service.archive import forgotten
from armwise_service.archive.archive import Archive, mark_edited
from armwise_service.archive.archiver import Archiver
from armwise_service.archive.due_looks import take_due_looks
from armwise_service.archive.event_writer import OvertakenError, discard_staged
from armwise_service.archive.last_reports import LastReports
from armwise_service.archive.listing import EventFile, list_events, note_replaced
from armwise_service.archive.recent_events import note_recent_events
from armwise_service.archive.report_events import clean_cache
from armwise_service.log.base import LogUnavailableError
from armwise_service.log.rejections import forget_reasons
from armwise_service.storage import Storage

_OUTBOX_WAIT_SECONDS = 5
# For a worker to finish the reports that it is making from the cache.
_CACHE_WAIT_SECONDS = 600
# As in reports, an id that claims more is a stand-in such as `guest`, and links nobody.
_MOST_ALIASES = 100


@dataclass(frozen=True, kw_only=True)
class Erasure:
    """What was erased, and what is left for the operator to do."""

    ids: list[str]
    events: int
    # Experiments whose definition forces one of the ids into an arm.
    forced_in: list[str]
    # Why the log's files could not be rewritten, if they could not.
    purge_failure: str | None
    # Why this machine's cache may still hold the person, if it may.
    cache_failure: str | None


def forget(storage: Storage, archive: Archive, user: str) -> Erasure:
    """Erase a user with the ids that `identify` joins to theirs. Safe to repeat."""
    archive.claim(storage.log)
    archiver = Archiver(storage.log, archive)
    _drain(storage)
    archiver.run()
    take_due_looks(storage, archive)
    ids = _same_person(user, _links(archive))
    forgotten.record(archive.place, ids)
    # Workers read the forgotten again when they see this.
    mark_edited(storage.log)

    discard_staged(archive.place)
    events = _Scrubber(archive).run()
    # Archiving now drops their events, so it clears the log of those that came meanwhile.
    _drain(storage)
    archiver.run()
    note_recent_events(storage.log, archive)
    forget_reasons(storage.log, ids)
    storage.report_statuses.forget(ids)
    LastReports(storage.log, archive).anonymise()
    # Workers on other machines clean their caches when they see this.
    mark_edited(storage.log)
    cache_failure = None
    if not clean_cache(storage.settings, _CACHE_WAIT_SECONDS):
        cache_failure = f"{storage.settings.cache_folder} is busy or cannot be written"
    try:
        storage.log.purge()
        purge_failure = None
    except LogUnavailableError as error:
        purge_failure = str(error)
    forced_in = [key for key, e in storage.definitions.current.items() if ids & e.overrides.keys()]
    return Erasure(
        ids=sorted(ids),
        events=events,
        forced_in=forced_in,
        purge_failure=purge_failure,
        cache_failure=cache_failure,
    )


def _drain(storage: Storage) -> None:
    """Empty the outbox, giving running processes a moment to let go of their files."""
    waiting, deadline = storage.outbox.files(), time.monotonic() + _OUTBOX_WAIT_SECONDS
    while any(path.exists() for path in waiting) and time.monotonic() < deadline:
        storage.outbox.drain(storage.log)
        time.sleep(0.05)


def _links(archive: Archive) -> pa.Table:
    """Each alias with the user who claimed it first."""
    columns = ["user", "alias", "time"]
    while True:
        with suppress(FileNotFoundError):
            files = list_events(archive.place, ["identify"]).live
            tables = [_read(archive, file, columns) for file in files]
            break
    if not tables:
        return pa.table(dict.fromkeys(forgotten.ID_COLUMNS, pa.array([], pa.string())))
    claims = pa.concat_tables(tables).sort_by([("time", "ascending"), ("user", "ascending")])
    claims = claims.filter(pc.not_equal(claims["user"], claims["alias"]))
    counts = claims.group_by("user").aggregate([("alias", "count_distinct")])
    shared = counts["user"].filter(pc.greater(counts["alias_count_distinct"], _MOST_ALIASES))
    claims = claims.filter(pc.invert(forgotten.naming(claims, shared.to_pylist())))
    first = claims.group_by("alias", use_threads=False).aggregate([("user", "first")])
    return pa.table({"user": first["user_first"], "alias": first["alias"]})


def _same_person(user: str, links: pa.Table) -> set[str]:
    ids = {user}
    while True:
        joined = links.filter(forgotten.naming(links, ids))
        more = ids.union(joined["user"].to_pylist(), joined["alias"].to_pylist())
        if more == ids:
            return ids
        ids = more


class _Scrubber:
    """Removes everyone who was ever forgotten, so it also finishes a run that was cut short."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._forgotten = archive.forgotten()
        self._checked_ids: set[str] = set()
        self._forgotten_ids: set[str] = set()
        self._counts: dict[str, int] = {}

    def run(self) -> int:
        """Rewrite files until none names a forgotten id. Gives the number of events erased."""
        place, erased = self._archive.place, 0
        while True:
            # Compaction or another `forget` may take a file first. Its successor comes next round.
            with suppress(FileNotFoundError, OvertakenError):
                listing = list_events(place)
                tainted = [file for file in listing.live if self._count(file)]
                stale = [file for file in listing.replaced if self._count(file)]
                if not tainted and not stale:
                    return erased
                with self._archive.writer() as writer:
                    successors = {file.name: writer.merge([file]) for file in tainted}
                    writer.publish()
                note_replaced(place, successors)
                place.delete(file.name for file in tainted + stale)
                erased += sum(map(self._count, tainted))

    def _count(self, file: EventFile) -> int:
        if file.name not in self._counts:
            events = _read(self._archive, file, forgotten.ID_COLUMNS)
            new = forgotten.ids_in(events) - self._checked_ids
            self._checked_ids |= new
            self._forgotten_ids |= self._forgotten.among(new)
            self._counts[file.name] = len(
                events.filter(forgotten.naming(events, self._forgotten_ids))
            )
        return self._counts[file.name]


def _read(archive: Archive, file: EventFile, columns: list[str]) -> pa.Table:
    with archive.open_events(file) as source:
        return pq.ParquetFile(source).read(columns)
