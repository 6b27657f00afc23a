"""One HTTP call to a recommender, bounded in time and size."""

import socket
import time
from functools import lru_cache
from ssl import SSLEOFError

import gevent

from armwise.model.arm import Arm
from armwise_service.routing.connections import Connections
from armwise_service.routing.http_reply import HttpReply
from armwise_service.routing.slates import Answer, RecommenderError, SlateRequest
from armwise_service.routing.wire_format import HttpRequest, build_request, read_reply

_HOSTS_KEPT = 1000
_PIECE_BYTES = 65536


class RecommenderClient:
    """Keeps connections to recommenders open. It follows no redirect."""

    def __init__(self) -> None:
        self._connections = lru_cache(_HOSTS_KEPT)(Connections)

    def ask(self, arm: Arm, request: SlateRequest, timeout: float) -> Answer:
        """The arm's list within `timeout` seconds in all, or a RecommenderError."""
        try:
            body = self._fetch(build_request(arm, request), time.monotonic() + timeout)
        except TimeoutError:
            message = f"no whole answer within {timeout * 1000:.0f} ms"
            raise RecommenderError("timeout", message) from None
        except (OSError, ValueError) as error:  # the latter comes of an impossible URL
            raise RecommenderError("unreachable", type(error).__name__) from None
        return read_reply(arm, body, request.count)

    def _fetch(self, call: HttpRequest, deadline: float) -> bytes:
        connections, reply = self._connections(call.scheme, call.host), HttpReply()
        connection = connections.take() or _connect(connections, deadline)
        try:
            try:
                _exchange(connection, call, reply, deadline)
            except (ConnectionError, SSLEOFError):
                if reply.received:
                    raise
                # A sound server may close an idle connection just as it is used again.
                connection.close()
                connection = _connect(connections, deadline)
                _exchange(connection, call, reply, deadline)
        except BaseException:
            connection.close()  # a half-read reply must not be the next caller's
            raise
        if reply.leaves_connection_open:
            connections.keep(connection)
        else:
            connection.close()
        return bytes(reply.body)


def _connect(connections: Connections, deadline: float) -> socket.socket:
    try:
        # A socket's own timeout does not cover the name look-up.
        with gevent.Timeout(_left(deadline), TimeoutError):
            return connections.open(_left(deadline))
    except TimeoutError:
        raise
    except OSError as error:
        raise RecommenderError("unreachable", f"cannot connect: {error.strerror}") from None


def _exchange(
    connection: socket.socket, call: HttpRequest, reply: HttpReply, deadline: float
) -> None:
    connection.settimeout(_left(deadline))
    # gevent's `sendall` costs twice as much, and a request nearly always goes at once.
    if (sent := connection.send(call.message)) < len(call.message):
        connection.sendall(call.message[sent:])
    while not reply.is_complete:
        # A socket's timeout starts again at each byte.
        connection.settimeout(_left(deadline))
        reply.feed(connection.recv(_PIECE_BYTES))


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds
