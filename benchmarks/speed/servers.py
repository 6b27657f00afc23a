"""The servers that the HTTP rows load, each on a free loopback port inside a `with`."""

import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from armwise_service.log.local_redis import LocalRedis, free_port
from armwise_service.settings import Settings
from armwise_service.storage import Storage
from benchmarks.speed.processes import ROOT, command
from tests.support.service import Service, eventually

WEB_WORKERS = 2
# Archiving then goes on throughout a run, and no report falls into a baseline's.
PROMPT_ARCHIVING = ("--archive-seconds", 0.5, "--report-seconds", 3600)


class Armwise(Service):
    """`armwise serve`, with keys and metrics, on a Redis that syncs every write to disk."""

    storage: Storage

    def settle(self):
        """Wait until everything that was logged is in the archive."""

        def idle():
            gauges = self.storage.gauges()
            return not (gauges.outbox_bytes or gauges.log_entries)

        eventually(idle, timeout=120)


@contextmanager
def armwise(*args, workers=WEB_WORKERS):
    with (
        tempfile.TemporaryDirectory(prefix="armwise-bench-") as folder,
        LocalRedis(Path(folder, "redis")) as redis,
        Armwise(folder, redis.url, workers=workers, args=args) as service,
        closing(Storage(Settings(data=service.data, redis_url=redis.url))) as service.storage,
    ):
        yield service


def bare_wsgi():
    return _peer("peers.bare_wsgi", WEB_WORKERS)


def recommender():
    return _peer("peers.recommender")


@contextmanager
def dead_server():
    """The URL of a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def _peer(module, *arguments):
    port = free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command(module, port, *arguments), cwd=ROOT) as process:
        try:
            eventually(listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
