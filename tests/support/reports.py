"""A service's report, made in this process: the same as `armwise report`, without its start-up."""

import msgspec

from armwise_service.archive.reporting import make_report
from armwise_service.archive.snapshot import snapshot
from armwise_service.settings import Settings


def settings_of(service):
    return Settings(data=service.data, redis_url=service.env.get("ARMWISE_REDIS_URL"))


def report_of(service, key):
    with snapshot(settings_of(service), keys=[key]) as taken:
        [experiment] = taken.experiments
        return msgspec.to_builtins(make_report(taken, experiment).report)
