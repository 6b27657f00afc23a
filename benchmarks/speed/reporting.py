"""What the report rows time. Each function runs in a process of its own."""

from armwise.reporting.build import build_report
from armwise_service.archive.snapshot import snapshot
from armwise_service.settings import Settings
from benchmarks.speed.experiment import AS_OF, EXPERIMENT


def full_report(data):
    """What `armwise report` computes with no look on record. Gives metric -> arm -> mean."""
    with snapshot(Settings(data=data)) as taken:
        metrics = build_report(EXPERIMENT, taken.events, AS_OF).metrics
    return {
        name: {arm: value.mean for arm, value in result.arms.items()}
        for name, result in metrics.items()
    }
