"""The wire format of a call to a recommender: the request that an arm describes, and the reply."""

import json
import os
import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, urlsplit

import jmespath
import msgspec

from armwise.errors import InputError
from armwise.model.arm import PLACEHOLDER, SECRET, Arm
from armwise.model.values import Id, Number, clean_id, optional_id
from armwise_service.routing.slates import Answer, RecommenderError, SlateRequest

_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": "armwise",
}
_URLS_KEPT = 10_000
_LEGAL_IN_A_URL = "/?:@!$&'()*+,;=%"
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


class HttpRequest(NamedTuple):
    """A call, ready to send."""

    scheme: str
    host: str
    message: bytes


class _Reply(msgspec.Struct):
    items: list[Id]
    scores: list[Number | None] | None = None
    predictions: list[Number | None] | None = None
    model: str | int | float | None = None


_decode_reply = msgspec.json.Decoder(_Reply).decode


def build_request(arm: Arm, request: SlateRequest) -> HttpRequest:
    """The HTTP request that asks an arm's recommender for a list."""
    if arm.url is None:
        raise RecommenderError("not_configured", "the arm has no `url`")
    body = b"" if arm.method == "GET" else _body(arm, request)
    url = _fill_url(arm.url, request) if "{" in arm.url else arm.url
    headers = tuple((name, SECRET.sub(_secret, value)) for name, value in arm.headers.items())
    scheme, host, head = (_head if "{" in arm.url else _same_head)(arm.method, url, headers)
    length = b"content-length: %d\r\n" % len(body) if body else b""
    return HttpRequest(scheme, host, b"%b%b\r\n%b" % (head, length, body))


def _body(arm: Arm, request: SlateRequest) -> bytes:
    if arm.body is not None:
        return msgspec.json.encode(_fill_json(arm.body, request))
    fields = msgspec.structs.asdict(request) | {"params": arm.params}
    if request.placement is None:
        del fields["placement"]
    return msgspec.json.encode(fields)


def _head(method: str, url: str, own: tuple[tuple[str, str], ...]) -> HttpRequest:
    """The request's lines, but for the length of its body."""
    parts = urlsplit(url)
    host = parts.netloc if parts.netloc.isascii() else parts.netloc.encode("idna").decode()
    headers = {"host": host, **_HEADERS, **{name.lower(): value for name, value in own}}
    lines = [f"{method} {_target(parts)} HTTP/1.1", *map(": ".join, headers.items()), ""]
    return HttpRequest(parts.scheme, parts.netloc, "\r\n".join(lines).encode())


_same_head = lru_cache(_URLS_KEPT)(_head)


def read_reply(arm: Arm, body: bytes, count: int) -> Answer:
    """The first `count` distinct items of a reply."""
    try:
        if arm.items is None:
            reply = _decode_reply(body)
        else:
            # json, not msgspec: TensorFlow Serving writes -Infinity among its scores.
            found = jmespath.search(arm.items, json.loads(body))
            # By way of UTF-8, which refuses the half characters that json lets through.
            reply = _decode_reply(msgspec.json.encode({"items": found}))
        first_position: dict[str, int] = {}
        for position, item in enumerate(reply.items):
            if len(first_position) == count:
                break
            first_position.setdefault(clean_id(item, "items"), position)
        model = optional_id(None if reply.model is None else str(reply.model), "model")
    except (ValueError, TypeError, RecursionError) as error:
        # A JMESPath error quotes the reply, which may hold anything.
        ours = isinstance(error, msgspec.MsgspecError | InputError)
        cause = error if ours else type(error).__name__
        raise RecommenderError("nonsense", f"the reply is no list of items: {cause}") from None
    if any(
        values and len(values) != len(reply.items) for values in (reply.scores, reply.predictions)
    ):
        raise RecommenderError("nonsense", "the reply has not one score or prediction per item")
    positions = list(first_position.values())
    scores, predictions = _at(positions, reply.scores), _at(positions, reply.predictions)
    return Answer(list(first_position), scores, predictions, model)


def _at(positions: list[int], values: list[float | None] | None) -> list[float] | None:
    """The values of the items shown. An impression has all or none, and the list is good anyway."""
    if not values:
        return None
    known = [value for position in positions if (value := values[position]) is not None]
    return known if len(known) == len(positions) else None


def _secret(reference: re.Match[str]) -> str:
    value = os.environ.get(reference[1], "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise RecommenderError("not_configured", f"{reference[1]} is not set to a line of ASCII")
    return value


def _value(name: str, request: SlateRequest) -> Any:
    """What a placeholder stands for. None where the request has no such thing."""
    if name == "anchor":
        return request.anchor and request.anchor.item
    field, *path = name.split(".")
    value = getattr(request, field)
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _text(name: str, request: SlateRequest) -> str:
    value = _value(name, request)
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def _fill_url(template: str, request: SlateRequest) -> str:
    url, filled = PLACEHOLDER.subn(lambda m: quote(_text(m[1], request), safe=""), template)
    # No escape keeps these two from being read as steps in the path.
    if filled and {".", ".."} & set(urlsplit(url).path.split("/")):
        raise RecommenderError("not_configured", "an id of dots cannot stand in the `url`'s path")
    return url


def _target(url: SplitResult) -> str:
    """The path and query, with what may not stand in a URL escaped."""
    typed = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return quote(_STRAY_PERCENT.sub("%25", typed), _LEGAL_IN_A_URL)


def _fill_json(template: Any, request: SlateRequest) -> Any:
    """Fill a body. A placeholder alone keeps its type, and one with no value leaves a list."""
    if isinstance(template, dict):
        return {key: _fill_json(part, request) for key, part in template.items()}
    if isinstance(template, list):
        filled = ((part, _fill_json(part, request)) for part in template)
        return [value for part, value in filled if value is not None or part is None]
    if not isinstance(template, str):
        return template
    if alone := PLACEHOLDER.fullmatch(template):
        return _value(alone[1], request)
    return PLACEHOLDER.sub(lambda m: _text(m[1], request), template)
