"""Import and export, for a machine that reaches neither the log nor the archive."""

from collections.abc import Callable, Generator
from typing import Any, Literal, get_args

from armwise.errors import InputError
from armwise.model.events import EVENT_TYPES
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.route import Call, Reply, Route
from armwise_service.web.transfer_limits import FILE_TYPE, MAX_UPLOAD_BYTES

_Format = Literal["jsonl", "csv", "parquet"]
_Flag = Literal["false", "true"]


def import_events(call: Call) -> Reply:
    """Import a Parquet file of events, and give what `armwise import --json` prints."""
    [dry_run, *_] = _query(call, dry_run=get_args(_Flag))["dry_run"] or ["false"]
    pieces = call.runtime.bodies.stream(call.environ, MAX_UPLOAD_BYTES)
    return Reply(call.runtime.transfers.import_events(pieces, dry_run=dry_run == "true"))


def export_events(call: Call) -> Reply:
    """Give every event once. An export that fails on the way ends without its last chunk."""
    query = _query(call, format=get_args(_Format), type=tuple(EVENT_TYPES))
    [format, *_] = query["format"] or ["jsonl"]
    types = sorted(set(query["type"]))
    return file_reply(call, lambda: call.runtime.transfers.export_events(format, types))


def file_reply(call: Call, pieces: Callable[[], Generator[bytes]]) -> Reply:
    """A file in chunks, so that one that breaks off lacks its last."""
    if call.environ["SERVER_PROTOCOL"] == "HTTP/1.0":
        raise RefusalError(
            505, "over HTTP/1.0 half an export would pass for a whole one: have the proxy use 1.1"
        )
    return Reply(pieces(), headers={"Cache-Control": "no-store"}, content_type=FILE_TYPE)


def _query(call: Call, **choices: tuple[str, ...]) -> dict[str, list[str]]:
    """Each parameter's values. An unknown one is refused, as it may be a misspelt `dry_run`."""
    given = call.request.args
    for name, value in given.items(multi=True):
        if name not in choices:
            raise InputError(f"`{name}` is no parameter: this route takes {', '.join(choices)}")
        if value not in choices[name]:
            raise InputError(f"`{name}` must be one of {', '.join(choices[name])}")
    return {name: given.getlist(name) for name in choices}


ROUTES = (
    Route(
        "POST",
        "/v1/archive/import",
        import_events,
        "admin",
        {200: dict[str, Any]},
        bytes,
        reads_body=True,
        refusals=(429, 500, 507),
        query={"dry_run": _Flag},
    ),
    Route(
        "GET",
        "/v1/archive/export",
        export_events,
        "admin",
        {200: bytes},
        refusals=(429, 500, 505),
        query={"format": _Format, "type": str},
    ),
)
