"""Talks to the Redis server that holds a key: once, within a deadline, and through to replicas."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from armwise_service.log.base import LogUnavailableError
from armwise_service.log.redis_url import Address, RedisUrl

Command = tuple[str | bytes | int, ...]

_CONNECT_SECONDS = 1.0
_REPLY_SECONDS = 2.0
_REPLICA_WAIT_MS = 1000
_CONNECTIONS = 32
_RECHECK_SECONDS = 1.0
# A replica that leaves may just have been promoted, and then this server's writes will be thrown
# away. Sentinel and Cluster announce the new primary well within this time.
REPLICA_GRACE_SECONDS = 10.0


class RedisServer:
    """One server, with a bounded pool of connections."""

    def __init__(self, address: Address, url: RedisUrl, *, sentinel: bool = False) -> None:
        self.address = address
        pool: Any = redis.BlockingConnectionPool
        self._pool = pool(
            max_connections=_CONNECTIONS,
            timeout=1,
            connection_class=redis.Connection if url.tls is None else redis.SSLConnection,
            host=address[0],
            port=address[1],
            db=0 if sentinel else url.database,
            protocol=2,
            socket_connect_timeout=_CONNECT_SECONDS,
            socket_timeout=_REPLY_SECONDS,
            # The default retries multiply the timeout.
            retry=Retry(NoBackoff(), 0),
            **(url.sentinel_login if sentinel else url.login),
            **(url.tls or {}),
        )
        self._replicas = 0
        self._short_since: float | None = None

    def run(self, *commands: Command) -> list[Any]:
        """The replies to commands that are sent together."""
        with self._connection() as connection:
            return _exchange(connection, commands)

    def write(self, command: Command) -> Any:
        """The reply to a command, once every replica has it too."""
        with self._connection() as connection:
            reply, replication = _exchange(connection, [command, ("INFO", "replication")])
            if needed := self.note_replicas(replication):
                # WAIT speaks only for the connection that it is sent on.
                [have] = _exchange(connection, [("WAIT", needed, _REPLICA_WAIT_MS)])
                if have < needed:
                    raise redis.RedisError(f"{have} of {needed} replicas confirmed the write")
            return reply

    def info(self) -> dict[str, str]:
        """The fields of INFO."""
        lines = self.run(("INFO",))[0].decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def note_replicas(self, replication: bytes) -> int:
        """How many replicas must confirm a write, given the latest INFO replication."""
        online, now = replication.count(b"state=online"), time.monotonic()
        if online < self._replicas and self._short_since is None:
            self._short_since = now
        if online >= self._replicas or now - (self._short_since or now) >= REPLICA_GRACE_SECONDS:
            self._replicas, self._short_since = online, None
        return self._replicas

    def close(self) -> None:
        self._pool.disconnect()

    @contextmanager
    def _connection(self) -> Iterator[redis.Connection]:
        connection = self._pool.get_connection()
        try:
            yield connection
        except BaseException:
            # It may hold replies that nobody read.
            connection.disconnect()
            raise
        finally:
            self._pool.release(connection)


class RedisServers:
    """Finds the primary for a key, and turns every failure into LogUnavailableError."""

    def __init__(self, url: RedisUrl) -> None:
        self._url = url
        self._known: dict[Address, RedisServer] = {}
        self._seeds = [RedisServer(a, url, sentinel=url.kind == "sentinel") for a in url.addresses]
        # The last slot of each range that a primary serves, in order.
        self._primaries: list[tuple[int, RedisServer]] = []
        self._stale_at = 0.0

    @contextmanager
    def holding(self, key: str) -> Iterator[RedisServer]:
        """The server that holds a key."""
        try:
            yield self._find(key)
        except (redis.RedisError, OSError) as error:
            self._stale_at = 0.0
            raise LogUnavailableError(f"Redis at {self._url} cannot be used: {error}") from error

    def close(self) -> None:
        for server in (*self._seeds, *self._known.values()):
            server.close()

    def _find(self, key: str) -> RedisServer:
        if self._url.kind == "single":
            return self._seeds[0]
        if time.monotonic() >= self._stale_at or not self._primaries:
            # Set first, so that other requests go on with the old answer meanwhile.
            self._stale_at = time.monotonic() + _RECHECK_SECONDS
            self._discover()
        slot = key_slot(key.encode())
        for last, server in self._primaries:
            if slot <= last:
                return server
        raise redis.RedisError("the cluster does not serve every slot")

    def _discover(self) -> None:
        failure: Exception | None = None
        for seed in list(self._seeds):
            try:
                self._primaries = self._ask(seed)
            except (redis.RedisError, OSError) as error:
                failure = error
                self._seeds = [other for other in self._seeds if other is not seed] + [seed]
            else:
                return
        # With no one to ask, the primaries last heard of are the best guess.
        if failure and not self._primaries:
            raise failure

    def _ask(self, seed: RedisServer) -> list[tuple[int, RedisServer]]:
        if self._url.kind == "sentinel":
            [found] = seed.run(("SENTINEL", "get-master-addr-by-name", self._url.group))
            if not found:
                raise redis.RedisError(f"Sentinel knows no group {self._url.group!r}")
            return [(16383, self._server(found[0].decode(), int(found[1])))]
        [ranges] = seed.run(("CLUSTER", "SLOTS"))
        return [
            (last, self._server((primary[0] or b"").decode() or seed.address[0], primary[1]))
            for _, last, primary, *_ in sorted(ranges, key=lambda slots: slots[0])
        ]

    def _server(self, host: str, port: int) -> RedisServer:
        if (host, port) not in self._known:
            server = self._known[host, port] = RedisServer((host, port), self._url)
            if self._url.kind == "cluster":
                self._seeds.append(server)
        return self._known[host, port]


def _exchange(connection: Any, commands: Sequence[Command]) -> list[Any]:
    connection.send_packed_command(connection.pack_commands(commands))
    return [connection.read_response() for _ in commands]
