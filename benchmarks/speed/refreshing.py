"""What the refresh rows time: the worker's work on a data folder, at a moment in its past."""

import pickle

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


def archive_held(data, since, until):
    """Archive the held events that were received in some time. Gives their number."""
    received = pc.field("received")
    events = pq.read_table(data / HELD).filter((received >= since) & (received < until))
    with Archive(Settings(data=data).archive_location).writer() as writer:
        writer.add(events)
        writer.publish()
    return len(events)


def refresh(data, experiments, as_of, threads=1):
    """Bring every report up to a moment. Gives the first one's metric -> arm -> mean."""
    place, kept = Archive(Settings(data=data).archive_location).place, data / "records.pickle"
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
    return {
        name: {arm: value.mean for arm, value in result.arms.items()}
        for name, result in reports[0].metrics.items()
    }
