"""Connections to recommenders, kept open between calls."""

import select
import socket
import ssl
from collections import deque
from functools import cache
from urllib.parse import urlsplit

from gevent.monkey import get_original

_KEPT_PER_HOST = 100
# gevent's own takes a turn of the event loop, even with no time to wait.
_poll = get_original("select", "poll")


class Connections:
    """Those to one host. No caller waits for another's."""

    def __init__(self, scheme: str, host: str) -> None:
        parts = urlsplit(f"//{host}")
        self._is_secure = scheme == "https"
        self._address = parts.hostname or "", parts.port or (443 if self._is_secure else 80)
        self._idle: deque[socket.socket] = deque()

    def take(self) -> socket.socket | None:
        """The last one used that is still sound."""
        while self._idle:
            connection = self._idle.pop()
            if _is_silent(connection):
                return connection
            connection.close()
        return None

    def open(self, timeout: float) -> socket.socket:
        """A new one."""
        connection = socket.create_connection(self._address, timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self._is_secure:
            return connection
        # A name may end with a dot, as in `svc.cluster.local.`, but never in a certificate.
        return _tls().wrap_socket(connection, server_hostname=self._address[0].rstrip("."))

    def keep(self, connection: socket.socket) -> None:
        """Take back one whose reply has been read to its end."""
        self._idle.append(connection)
        if len(self._idle) > _KEPT_PER_HOST:
            self._idle.popleft().close()


def _is_silent(connection: socket.socket) -> bool:
    """An idle connection with something to read was closed, perhaps with a parting 408."""
    poll = _poll()
    poll.register(connection, select.POLLIN)
    return not poll.poll(0)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
