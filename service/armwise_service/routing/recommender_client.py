"""One HTTP call to a recommender, bounded in time and size."""

import time
from functools import lru_cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, IncompleteRead
from ssl import SSLEOFError

import gevent

from armwise.model.arm import Arm
from armwise_service.routing.connections import Connections
from armwise_service.routing.slates import Answer, RecommenderError, SlateRequest
from armwise_service.routing.wire_format import HttpRequest, build_request, read_reply

MAX_REPLY_BYTES = 1024 * 1024
_HOSTS_KEPT = 1000


class RecommenderClient:
    """Keeps connections to recommenders open. It follows no redirect."""

    def __init__(self) -> None:
        self._connections = lru_cache(_HOSTS_KEPT)(Connections)

    def ask(self, arm: Arm, request: SlateRequest, timeout: float) -> Answer:
        """The arm's list within `timeout` seconds in all, or a RecommenderError."""
        too_slow = RecommenderError("timeout", f"no whole answer within {timeout * 1000:.0f} ms")
        try:
            call = build_request(arm, request)
            # A socket's timeout starts again at each byte, and does not cover a name look-up.
            with gevent.Timeout(timeout, too_slow):
                body = self._fetch(call, time.monotonic() + timeout)
        except TimeoutError:
            raise too_slow from None
        # The last two come of an impossible URL or chunk size.
        except (HTTPException, OSError, ValueError, OverflowError) as error:
            raise RecommenderError("unreachable", type(error).__name__) from None
        return read_reply(arm, body, request.count)

    def _fetch(self, call: HttpRequest, deadline: float) -> bytes:
        connections = self._connections(call.scheme, call.host)
        connection = connections.take()
        try:
            try:
                response = _send(connection, call, deadline)
            except (ConnectionError, SSLEOFError):
                # A sound server may close an idle connection just as it is used again.
                connection.close()
                response = _send(connection, call, deadline)
            with response:
                body = _read(response, deadline)
        except BaseException:
            connection.close()  # a half-read reply must not be the next caller's
            raise
        connections.keep(connection)
        return body


def _send(connection: HTTPConnection, call: HttpRequest, deadline: float) -> HTTPResponse:
    connection.timeout = max(deadline - time.monotonic(), 0.001)
    if connection.sock is None:
        _connect(connection)
    connection.sock.settimeout(connection.timeout)
    connection.request(call.method, call.target, call.body, call.headers)
    return connection.getresponse()


def _connect(connection: HTTPConnection) -> None:
    try:
        connection.connect()
    except TimeoutError:
        raise
    except OSError as error:
        raise RecommenderError("unreachable", f"cannot connect: {error.strerror}") from None


def _read(response: HTTPResponse, deadline: float) -> bytes:
    if response.status != 200:
        raise RecommenderError("status", f"answered {response.status}")
    body = bytearray()
    while chunk := response.read1(MAX_REPLY_BYTES):
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise RecommenderError("nonsense", f"answered over {MAX_REPLY_BYTES} bytes")
        # gevent's timer cannot fire outside its event loop, as in a backtest.
        if time.monotonic() > deadline:
            raise TimeoutError
    if response.length:
        raise IncompleteRead(bytes(body), response.length)
    return bytes(body)
