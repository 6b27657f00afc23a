"""What the report rows time. Each function runs in a process of its own."""

import statsmodels.stats.multitest  # noqa: F401 (imports are not timed)

from armwise.reporting.build import assess
from armwise_service.archive.snapshot import snapshot
from armwise_service.settings import Settings
from benchmarks.speed.experiment import AS_OF, EXPERIMENT


def full_report(data, record=None):
    """With no stored rows. Gives metric -> arm -> mean. Looks that `record` lacks are replayed."""
    return means_of(_assessed(data, record).report)


def looks(data):
    """The record that a service would have kept."""
    return _assessed(data, None).news


def means_of(report):
    return {
        name: {arm: value.mean for arm, value in result.arms.items()}
        for name, result in report.metrics.items()
    }


def _assessed(data, record):
    with snapshot(Settings(data=data)) as taken:
        return assess(EXPERIMENT, taken.events, AS_OF, record=record)
