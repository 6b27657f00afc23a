"""The full report of release 0.1.0. It is run with that source on the path."""

from armwise.model.events import EVENT_TYPES
from armwise.queries.source import EventLog, Limits
from armwise.reporting.build import build_report
from benchmarks.speed.experiment import EXPERIMENT


def full_report(data, as_of):
    """As its worker made it, on one thread. Gives each arm's users and `ctr`."""
    events = data / "archive" / "events"
    files = {kind: sorted(events.glob(f"type={kind}/*/*.parquet")) for kind in EVENT_TYPES}
    report = build_report(EXPERIMENT, EventLog(files=files), as_of, limits=Limits(threads=1))
    return {"ctr": {arm: value.mean for arm, value in report.metrics["ctr"].arms.items()}}
