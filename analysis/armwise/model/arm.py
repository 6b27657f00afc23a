"""One arm of an experiment: its share of users and the recommender behind it."""

import re
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from armwise.errors import InputError
from armwise.model.values import JsonObject, PlacementName, check_object

PLACEHOLDER = re.compile(r"\{(user|count|anchor|placement|context(?:\.[\w-]+)+)\}")
# Only variables under this prefix, so that a definition cannot send out the service's own keys.
SECRET = re.compile(r"\$\{(ARMWISE_SECRET_\w+)\}", re.ASCII)

_ANY_PLACEHOLDER = re.compile(r"\{\w+\}")
_NAME_OF_A_SECRET = re.compile(r"auth|key|token|secret|passw|cookie|credential", re.IGNORECASE)
# Narrower than for headers, since `sort_key` or `page_token` is an ordinary parameter.
_SECRET_PARAMETER = (
    r"(?i:(x[-_])?((api|access|secret|subscription)[-_]?key"
    r"|((api|access|auth)[-_]?)?token|((api|client)[-_]?)?secret|password))"
)
_SECRET_IN_QUERY = re.compile(rf"(^|&){_SECRET_PARAMETER}=")
_SECRET_IN_BODY = re.compile(rf'"{_SECRET_PARAMETER}":"')
_HEADER_NAME = re.compile(r"[\w-]+", re.ASCII)
_SET_BY_THE_CLIENT = frozenset(
    {"accept-encoding", "content-length", "transfer-encoding", "connection"}
)

ArmName = Annotated[str, msgspec.Meta(min_length=1, max_length=100, pattern=r"^\S(.*\S)?$")]
Text = Annotated[str, msgspec.Meta(min_length=1, max_length=2000)]
Method = Literal["GET", "POST", "PUT"]
Headers = Annotated[dict[str, Text], msgspec.Meta(max_length=20)]


class ArmOnPlacement(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of an arm that differ on one placement."""

    params: JsonObject | None = None
    url: Text | None = None
    method: Method | None = None
    body: JsonObject | list[Any] | None = None
    headers: Headers | None = None
    items: Text | None = None


class Arm(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A variant. A holdout arm shows nothing.

    With only a `url` the recommender speaks Armwise's own protocol. `method`, `body`, `headers`
    and `items` (a JMESPath into the reply) fit the call to one that does not.
    """

    name: ArmName
    weight: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 1
    holdout: bool = False
    params: JsonObject = {}
    url: Text | None = None
    method: Method = "POST"
    body: JsonObject | list[Any] | None = None
    headers: Headers = {}
    items: Text | None = None
    placements: dict[PlacementName, ArmOnPlacement] = {}

    def __post_init__(self) -> None:
        if self.name.endswith("\n"):  # which the pattern's `$` lets through
            raise InputError("`name` ends with a line break")
        check_object(self.params, "params")
        if self.url is not None:
            if self.holdout:
                raise InputError("a `holdout` arm shows nothing, so it takes no `url`")
            _check_url(self.url)
        if self.body is not None:
            if self.method == "GET":
                raise InputError("a GET has no `body`: put the placeholders in `url`")
            check_object({"body": self.body}, "body")
            _check_body(msgspec.json.encode(self.body).decode())
        for name, value in self.headers.items():
            _check_header(name, value)
        if self.items is not None:
            try:
                jmespath.compile(self.items)
            except (JMESPathError, RecursionError):
                raise InputError("`items` is no JMESPath; an example is items[*].id") from None
        self._check_placements()

    def _check_placements(self) -> None:
        for name in self.placements:
            try:
                self.on(name)
            except InputError as error:
                raise InputError(f"on the placement {name!r}, {error}") from None

    def on(self, placement: str | None) -> "Arm":
        """The arm as it is on a placement."""
        if placement not in self.placements:
            return self
        own = msgspec.structs.asdict(self.placements[placement])
        fields: dict[str, Any] = msgspec.structs.asdict(self) | {"placements": {}}
        if own["method"] == "GET":
            fields["body"] = None
        return Arm(**fields | {name: value for name, value in own.items() if value is not None})


def _check_placeholders(template: str, field: str) -> None:
    if unknown := _ANY_PLACEHOLDER.search(PLACEHOLDER.sub("", template)):
        raise InputError(
            f"`{field}` has {unknown[0]}: only {{user}}, {{count}}, {{anchor}}, {{placement}} and "
            "{context.NAME} are filled in, and secrets only in `headers`"
        )


def _check_body(body: str) -> None:
    if _SECRET_IN_BODY.search(body):
        raise InputError("`body` holds a secret, which would be stored: send it in `headers`")
    _check_placeholders(body, "body")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", url):
        raise InputError("`url` must look like http://host:9001/path")
    if parts.username is not None or _SECRET_IN_QUERY.search(parts.query):
        raise InputError("`url` holds a secret, which would be stored: send it in `headers`")
    if "{" in parts.netloc:
        raise InputError("`url` has a placeholder in its host: use the path or the query")
    _check_placeholders(url, "url")


def _check_header(name: str, value: str) -> None:
    if not _HEADER_NAME.fullmatch(name) or name.lower() in _SET_BY_THE_CLIENT:
        raise InputError(f"`headers` cannot have one named {name!r}")
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"`headers`: {name} must be one line of ASCII")
    literal = SECRET.sub("", value)
    if "${" in literal or (literal == value and _NAME_OF_A_SECRET.search(name)):
        raise InputError(
            f"`headers`: write the secret in {name} as ${{ARMWISE_SECRET_NAME}} and set that "
            "variable where the service runs, so that it is never stored"
        )
    if PLACEHOLDER.search(literal):
        raise InputError(f"`headers`: {name} has a placeholder; only `url` and `body` are filled")
