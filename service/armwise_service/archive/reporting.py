"""The one way to make a report of the service's data: from its record, which it extends."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import pyarrow as pa

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.queries.duck import open_duckdb
from armwise.queries.engine import OpenEngine
from armwise.queries.events import Events
from armwise.queries.source import EventLog, Limits
from armwise.reporting.build import assess
from armwise.reporting.question import NOTHING_MORE, Asked
from armwise.results.record import Record
from armwise.results.report import Report
from armwise.stats.shrinkage import Prior
from armwise_service.archive.catalogue import StoredCatalogue
from armwise_service.archive.migration import earlier_record
from armwise_service.archive.snapshot import DataSnapshot, snapshot

# Most experiments of a service have the same finished ones beside them, refresh after refresh.
_fitted_prior = lru_cache(maxsize=256)(Prior.of)


@dataclass(frozen=True)
class Reported:
    """A report and, if it shows a look or alert that could not be recorded, why that is."""

    report: Report
    unrecorded: str | None = None
    users: pa.Table | None = None


def make_report(
    taken: DataSnapshot,
    experiment: Experiment,
    as_of: datetime | None = None,
    *,
    asked: Asked = NOTHING_MORE,
    events: Events | EventLog | None = None,
    limits: Limits | None = None,
    engine: OpenEngine = open_duckdb,
) -> Reported:
    """The report as of the snapshot or an earlier moment. What is new in it goes on record.

    `events` are the snapshot's, if several reports share them.
    """
    if events is None:
        # Spark's machines read the archive themselves.
        is_here = engine is open_duckdb
        events = taken.local_log([experiment]) if is_here else taken.events_of(experiment)
        events = StoredCatalogue(taken.archive).added_to(events)
    key, records, at = experiment.key, taken.archive.records, as_of or taken.at
    earlier = earlier_record(key, taken.earlier[key]) if key in taken.earlier else Record()
    record = records.of(key).followed_by(earlier)
    assessed = assess(
        experiment,
        events,
        at,
        record=record,
        prior=_fitted_prior(tuple(tuple(other.lifts) for other in records.others(key))),
        asked=asked,
        blind_others=_blind_keys(taken, at),
        limits=limits,
        rejected=taken.rejected_during(experiment, at),
        engine=engine,
    )
    shown = record.followed_by(assessed.news)
    if obstacle := _record(taken, key, earlier, assessed.news):
        return Reported(assessed.report, None if shown == record else obstacle, assessed.users)
    if records.of(key) == shown:
        return Reported(assessed.report, users=assessed.users)
    # Another process was first. Its look stands, and may rest on events that this snapshot lacks.
    with snapshot(taken.settings, [key]) as again:
        return make_report(again, experiment, as_of, asked=asked, limits=limits, engine=engine)


def _blind_keys(taken: DataSnapshot, at: datetime) -> set[str]:
    """The experiments whose outcomes were hidden at a moment, as far as their records say."""
    blind = {
        key
        for key, one in taken.defined.items()
        if one.plan.blind and not (one.unblinded and one.unblinded <= at)
    }
    for key in sorted(blind):
        # A damaged record is that experiment's own failure, and must not become every other's.
        with suppress(InputError):
            if taken.archive.records.of(key).until(at).verdict not in ("continue", "invalid"):
                blind.remove(key)
    return blind


def _record(taken: DataSnapshot, key: str, *news: Record) -> str | None:
    """Add to an experiment's record, or say what stands in the way."""
    archive = taken.archive
    if not any(archive.records.lack(key, part) for part in news):
        return None
    if not taken.has_log:
        return "the archive was read without the service's log: give --data or --redis-url"
    try:
        if not archive.open_to_records():
            return "the archive is of an earlier format until an upgraded worker has run on it"
        for part in news:
            archive.records.add(key, part)
    except OSError as error:
        return f"the archive cannot be written: {' '.join(str(error).split())}"
    return None
