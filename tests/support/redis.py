"""Real Redis servers for tests."""

import functools
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
import redis

from armwise_service.log.local_redis import LocalRedis, free_port
from tests.support.needs import program
from tests.support.service import eventually


def start_redis(folder, *arguments, port=None):
    """A server of the test's own, to use in a `with` and to break."""
    return LocalRedis(folder, *arguments, program=program("redis-server"), port=port)


def client(server, **options):
    return redis.Redis("127.0.0.1", server.port, protocol=2, retry=None, **options)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with start_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module", name="redis")
def module_redis(tmp_path_factory):
    """The fixture `redis`: a server that one module's tests may break."""
    with start_redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    """The shared server, emptied."""
    with client(redis_server) as connection:
        connection.flushall()
    return redis_server.url


@contextmanager
def start_cluster(folder, *arguments):
    """Three primaries. Gives `url` and `nodes`."""
    with ExitStack() as stack:
        nodes, buses = [], []
        for index in range(3):
            buses.append(free_port())
            options = ("--cluster-enabled", "yes", "--cluster-port", str(buses[-1]), *arguments)
            nodes.append(stack.enter_context(start_redis(folder / str(index), *options)))
            run = client(nodes[-1]).execute_command
            run("CLUSTER", "ADDSLOTSRANGE", 16384 * index // 3, 16384 * (index + 1) // 3 - 1)
            run("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, bus in zip(nodes[:-1], buses, strict=False):
                run("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for node in nodes:
            ask = functools.partial(client(node).execute_command, "CLUSTER", "INFO")
            eventually(lambda ask=ask: b"cluster_state:ok" in ask())
        hosts = ",".join(f"127.0.0.1:{node.port}" for node in nodes)
        yield SimpleNamespace(url=f"redis+cluster://{hosts}", nodes=nodes)


@contextmanager
def start_sentinel_group(folder):
    """A primary, its replica and one Sentinel. Gives those, and `url`."""
    with ExitStack() as stack:
        primary = stack.enter_context(start_redis(folder / "0", "--repl-diskless-sync-delay", "0"))
        follow = ("--replicaof", "127.0.0.1", str(primary.port))
        replica = stack.enter_context(start_redis(folder / "1", *follow))
        eventually(lambda: client(primary).info().get("slave0", {}).get("state") == "online")

        port, config = free_port(), folder / "sentinel.conf"
        config.write_text(
            f"bind 127.0.0.1\nport {port}\ndir {folder}\n"
            f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
            "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
        )
        command = [program("redis-server"), config, "--sentinel"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        stack.callback(process.wait)
        stack.callback(process.kill)
        sentinel = SimpleNamespace(port=port, process=process)

        def knows_replica():
            with suppress(redis.ConnectionError):
                replicas = client(sentinel).sentinel_slaves("main")
                return replicas and replicas[0]["master-link-status"] == "ok"

        eventually(knows_replica)
        url = f"redis+sentinel://127.0.0.1:{port}/main"
        yield SimpleNamespace(url=url, primary=primary, replica=replica, sentinel=sentinel)
