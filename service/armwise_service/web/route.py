"""A route's declaration, from which both the application and its OpenAPI document are made."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from flask import Request, Response

from armwise_service.keys import Role
from armwise_service.web.bodies import MAX_SMALL_BODY_BYTES
from armwise_service.web.error_replies import PROBLEM_JSON, Problem, RefusalError
from armwise_service.web.runtime import Runtime

JSON = "application/json"
_encode = msgspec.json.Encoder().encode


class Call(msgspec.Struct, frozen=True):
    """A request whose key has been checked and whose body has arrived."""

    runtime: Runtime
    request: Request
    roles: frozenset[Role]
    body: bytes


def reply(
    value: object,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    content_type: str = JSON,
) -> Response:
    """A value as a JSON response."""
    return Response(_encode(value), status, headers, content_type=content_type)


@dataclass(frozen=True)
class ErrorFormat:
    """How a route writes its errors."""

    content_type: str
    schema: type
    document: Callable[[RefusalError, Mapping[str, str]], object]

    def reply(self, refusal: RefusalError, path_values: Mapping[str, str]) -> Response:
        """The response for a refusal."""
        document = self.document(refusal, path_values)
        return reply(document, refusal.status, refusal.headers, self.content_type)


PROBLEMS = ErrorFormat(PROBLEM_JSON, Problem, lambda refusal, _: refusal.problem)


@dataclass(frozen=True)
class Route:
    """One method on one path. The handler gets the Call, then the path's `{values}` by name."""

    method: str
    path: str
    handler: Callable[..., Response]
    role: Role | None
    # Status -> the type of its JSON; `str` for plain text, None for no content.
    replies: Mapping[int, Any]
    body: Any = None
    body_required: bool = True
    body_limit: int = MAX_SMALL_BODY_BYTES
    # Statuses beyond those that the role and the body bring.
    refusals: tuple[int, ...] = ()
    # Name -> meaning.
    headers: Mapping[str, str] = field(default_factory=dict)
    reply_headers: Mapping[str, str] = field(default_factory=dict)
    # Name -> type.
    query: Mapping[str, Any] = field(default_factory=dict)
    errors: ErrorFormat = PROBLEMS

    @property
    def path_names(self) -> list[str]:
        """The names in the path's braces."""
        return re.findall(r"\{(\w+)\}", self.path)
