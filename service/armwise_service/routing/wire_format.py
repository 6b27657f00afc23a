"""The wire format of a call to a recommender: the request that an arm describes, and the reply."""

import json
import os
import re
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
    "content-type": "application/json",
    "user-agent": "armwise",
}
_LEGAL_IN_A_URL = "/?:@!$&'()*+,;=%"
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


class HttpRequest(NamedTuple):
    """A call, ready to send."""

    method: str
    scheme: str
    host: str
    target: str
    headers: dict[str, str]
    body: bytes | None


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
    anchor = request.anchor and request.anchor.item
    values = {"user": request.user, "count": request.count, "anchor": anchor}
    if arm.method == "GET":
        body = None
    elif arm.body is None:
        body = msgspec.json.encode(msgspec.structs.asdict(request) | {"params": arm.params})
    else:
        body = msgspec.json.encode(_fill_json(arm.body, values))
    headers = {name.lower(): SECRET.sub(_secret, value) for name, value in arm.headers.items()}
    url = _fill_url(arm.url, values)
    return HttpRequest(arm.method, url.scheme, url.netloc, _target(url), _HEADERS | headers, body)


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


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _fill_url(template: str, values: dict[str, Any]) -> SplitResult:
    text, filled = PLACEHOLDER.subn(lambda m: quote(_text(values[m[1]]), safe=""), template)
    url = urlsplit(text)
    # No escape keeps these two from being read as steps in the path.
    if filled and {".", ".."} & set(url.path.split("/")):
        raise RecommenderError("not_configured", "an id of dots cannot stand in the `url`'s path")
    return url


def _target(url: SplitResult) -> str:
    """The path and query, with what may not stand in a URL escaped."""
    typed = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return quote(_STRAY_PERCENT.sub("%25", typed), _LEGAL_IN_A_URL)


def _fill_json(template: Any, values: dict[str, Any]) -> Any:
    """Fill a body. A placeholder alone keeps its type, and a missing anchor leaves a list."""
    if isinstance(template, dict):
        return {key: _fill_json(part, values) for key, part in template.items()}
    if isinstance(template, list):
        kept = (part for part in template if part != "{anchor}" or values["anchor"] is not None)
        return [_fill_json(part, values) for part in kept]
    if not isinstance(template, str):
        return template
    if alone := PLACEHOLDER.fullmatch(template):
        return values[alone[1]]
    return PLACEHOLDER.sub(lambda m: _text(values[m[1]]), template)
