"""What the refresh rows time: the worker's work on a data folder, at a moment in its past."""

import pickle
import shutil

import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.incremental.cache import ArchivedFile, StoredEvents, locked
from armwise.queries.source import Limits, spans_read
from armwise.reporting.build import assess
from armwise.results.record import Record
from armwise_service.archive.archive import Archive
from armwise_service.archive.listing import list_events
from armwise_service.settings import Settings
from benchmarks.speed.logs import HELD
from benchmarks.speed.reporting import means_of

_RECORDS = "records.pickle"


def archive_held(data, since, until):
    """Archive the held events that were received in some time. Gives their number."""
    received = pc.field("received")
    events = pq.read_table(data / HELD).filter((received >= since) & (received < until))
    with Archive(Settings(data=data).archive_location).writer() as writer:
        writer.add(events)
        writer.publish()
    return len(events)


def first_refresh(data, experiment, as_of, record):
    """One that finds looks on record but no cache, and leaves none."""
    (data / _RECORDS).write_bytes(pickle.dumps({experiment.key: record}))
    try:
        return refresh(data, [experiment], as_of, None)
    finally:
        (data / _RECORDS).unlink()
        shutil.rmtree(data / "cache")


def refresh(data, experiments, as_of, threads=1):
    """Bring every report up to a moment. Gives the first one's metric -> arm -> mean."""
    place, kept = Archive(Settings(data=data).archive_location).place, data / _RECORDS
    records = pickle.loads(kept.read_bytes()) if kept.exists() else {}
    spans, reports = [spans_read(experiment, None) for experiment in experiments], []
    with locked(data / "cache") as cache:
        files = [
            ArchivedFile(
                file.name,
                file.partition.type,
                file.partition.day,
                lambda file=file: data / "archive" / file.name,
            )
            for file in list_events(place).live
        ]
        with cache.open(StoredEvents(files), spans, Limits(threads=threads)) as events:
            for experiment in experiments:
                record = records.get(experiment.key, Record())
                made = assess(experiment, events, as_of, record=record)
                records[experiment.key] = record.followed_by(made.news)
                reports.append(made.report)
    kept.write_bytes(pickle.dumps(records))
    return means_of(reports[0])
