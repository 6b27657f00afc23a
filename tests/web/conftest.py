import re
import resource

import msgspec
import pytest

from armwise_service.log.redis import RedisLog
from tests.support.redis import start_redis
from tests.support.service import Service, eventually

MEMORY_CAP = 256 * 2**20


@pytest.fixture(scope="package")
def own_redis(tmp_path_factory):
    with start_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="package")
def service(tmp_path_factory, own_redis):
    """Two capped web workers on Redis. With no worker, whatever they log stays in the log."""
    folder, args = tmp_path_factory.mktemp("service"), ["--client-seconds", 2]
    with Service(folder, own_redis.url, worker=False, args=args) as service:
        eventually(lambda: len(service.web_worker_pids()) == 2)
        if hasattr(resource, "prlimit"):  # only Linux has it
            for pid in service.web_worker_pids():
                resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield service
        assert "Traceback" not in service.output()


@pytest.fixture
def key(request):
    """An experiment key of the test's own."""
    return re.sub(r"[^A-Za-z0-9]+", "-", request.node.name)[-90:].strip("-")


@pytest.fixture
def seed(service, key):
    """The seed whose arms the tests know. Only a stop frees it for the next test."""
    yield "seed"
    service.post(f"/v1/experiments/{key}/stop")


@pytest.fixture
def logged(service, own_redis):
    """Reads the events in the log that have the given fields."""
    log = RedisLog(own_redis.url)

    def read(**fields):
        eventually(lambda: service.metric("armwise_outbox_bytes") == 0)
        lines = (line for entry in log.entries() for line in entry.batch.splitlines())
        return [e for e in map(msgspec.json.decode, lines) if fields.items() <= e.items()]

    yield read
    log.close()
