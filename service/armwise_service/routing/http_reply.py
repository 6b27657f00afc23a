"""A recommender's HTTP reply, as its pieces arrive.

llhttp parses it. With http.client, or urllib3 on top of that, the reply's headers alone would cost
more than all the rest of a recommendation.
"""

from http import HTTPStatus

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from armwise_service.routing.slates import RecommenderError

MAX_REPLY_BYTES = 1024 * 1024
_MOST_HEADER_BYTES = 65536
# With the headers, and the framing of chunks.
_MOST_BYTES = 4 * MAX_REPLY_BYTES
_FRAMING = (b"content-length", b"transfer-encoding")


class HttpReply:
    """The methods named `on_…` are the parser's."""

    def __init__(self) -> None:
        self.body = bytearray()
        self.is_complete = self.leaves_connection_open = False
        self.received = self._status = self._header_bytes = 0
        self._says_its_length = False
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)

    def feed(self, piece: bytes) -> None:
        """Take the next piece. An empty one is the end of the connection."""
        if not piece:
            if not self._status or self._says_its_length:
                raise ConnectionResetError
            self.is_complete = True
        self.received += len(piece)
        try:
            self._parser.feed_data(piece)
        except (HttpParserError, HttpParserUpgrade):
            if not self.is_complete:
                raise RecommenderError("unreachable", "the reply is not valid HTTP") from None
            self.leaves_connection_open = False
        if self._status not in (0, HTTPStatus.OK):
            raise RecommenderError("status", f"answered {self._status}")
        if len(self.body) > MAX_REPLY_BYTES or self.received > _MOST_BYTES:
            raise RecommenderError("nonsense", f"answered over {MAX_REPLY_BYTES} bytes")
        if self.is_complete:
            del self._parser  # which refers back to this, and would wait for the garbage collector

    def on_message_begin(self) -> None:
        if self.is_complete:
            raise HttpParserError("one request has one reply")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_bytes += len(value)
        if self._header_bytes > _MOST_HEADER_BYTES:
            raise HttpParserError("the headers are too long")
        self._says_its_length |= name.lower() in _FRAMING

    def on_headers_complete(self) -> None:
        # An interim reply, such as 103 Early Hints, comes before the real one.
        if (status := self._parser.get_status_code()) >= HTTPStatus.OK:
            self._status = status

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        if self._status:
            self.is_complete = True
            self.leaves_connection_open = self._parser.should_keep_alive()
