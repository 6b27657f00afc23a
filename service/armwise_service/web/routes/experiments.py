"""Definitions, their states and their reports. An experiment's ETag is its revision."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from flask import Response

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.results.report import Report
from armwise_service.experiments import lifecycle
from armwise_service.experiments.edit_history import undone_by
from armwise_service.experiments.resume_warning import resume_warnings
from armwise_service.log.base import LogUnavailableError
from armwise_service.web.bodies import MAX_BODY_BYTES, decode
from armwise_service.web.editing import edit, signature
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.route import JSON, Call, Route, reply


class ExperimentList(msgspec.Struct):
    """Every experiment, by key."""

    experiments: list[Experiment]


class StopRequest(msgspec.Struct, forbid_unknown_fields=True):
    """`ship` names the arm that everyone gets from now on, in place of the control."""

    ship: str | None = None


_FIELDS, _STOP = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(StopRequest)
_EXPERIMENT = msgspec.json.Decoder(Experiment)
_WARNINGS = "Armwise-Warnings"


def list_experiments(call: Call) -> Response:
    """List the experiments."""
    call.runtime.refresh()
    call.runtime.require_definitions()
    now, assigners = datetime.now(UTC), call.runtime.assigners.values()
    return reply(ExperimentList([lifecycle.as_of(each.experiment, now) for each in assigners]))


def get_experiment(call: Call, key: str) -> Response:
    """Show a definition with its state and history, in a form that PUT takes back."""
    call.runtime.refresh()
    return _shown(call.runtime.assigner(key).experiment)


def get_report(call: Call, key: str) -> Response:
    """Give the worker's latest report."""
    call.runtime.refresh()
    call.runtime.assigner(key)
    report = call.runtime.storage.reports.json(key)
    if report is None:
        raise RefusalError(404, f"{key!r} has no report yet: wait, or see that the worker runs")
    return Response(report, content_type=JSON)


def put_experiment(call: Call, key: str) -> Response:
    """Create a draft, or change a definition as far as its state allows."""
    fields: dict[str, Any] = {"key": key, **decode(_FIELDS, call.body)}
    submitted = decode(_EXPERIMENT, msgspec.json.encode(fields))
    if submitted.key != key:
        raise InputError(f"`key` is {submitted.key!r}, but the path names {key!r}")
    headers = call.request.headers

    def update(current: Experiment, now: datetime) -> Experiment:
        updated = lifecycle.update(current, submitted, now)
        if submitted.revision or "If-Match" in headers:
            return updated
        if undone := undone_by(submitted, current, signature(headers.get("From"))):
            raise lifecycle.ConflictError(
                f"this would undo {undone}: fetch {key!r} again and redo your edit, or send "
                f"`revision` {current.revision} to undo it"
            )
        return updated

    return _edit(call, key, update, create=partial(lifecycle.create, submitted))


def start_experiment(call: Call, key: str) -> Response:
    """Start a draft, which freezes its seed, arms and plan, or resume a paused experiment."""
    response = _edit(call, key, lifecycle.start)
    with suppress(LogUnavailableError):
        # In a header, as the body must stay one that PUT takes back. This JSON is ASCII.
        if warnings := resume_warnings(call.runtime.storage.reports.all().get(key)):
            response.headers[_WARNINGS] = json.dumps(warnings)
    return response


def pause_experiment(call: Call, key: str) -> Response:
    """Give everyone the control, until the next start."""
    return _edit(call, key, lifecycle.pause)


def stop_experiment(call: Call, key: str) -> Response:
    """End an experiment for good, and optionally ship an arm."""
    asked = decode(_STOP, call.body) if call.body.strip() else StopRequest()
    return _edit(call, key, partial(lifecycle.stop, ship=asked.ship))


def unblind_experiment(call: Call, key: str) -> Response:
    """Let a blind experiment's reports show outcomes by arm."""
    return _edit(call, key, lifecycle.unblind)


def _edit(
    call: Call,
    key: str,
    change: Callable[[Experiment, datetime], Experiment],
    create: Callable[[datetime], Experiment] | None = None,
) -> Response:
    existed = False

    def checked(current: Experiment, now: datetime) -> Experiment:
        nonlocal existed
        existed = True
        _check_preconditions(call, current)
        return change(current, now)

    request = call.request
    stored = edit(
        call.runtime,
        key,
        request.headers.get("From"),
        checked,
        None if request.if_match else create,
    )
    return _shown(stored, 200 if existed else 201)


def _check_preconditions(call: Call, current: Experiment) -> None:
    tag, request = str(current.revision), call.request
    # Weak tags count too, as a proxy that compresses makes them so.
    if "If-Match" in request.headers and not request.if_match.contains_weak(tag):
        raise RefusalError(
            412,
            f"`If-Match` is stale: {current.key!r} is now at revision {tag}. "
            "Someone changed it, so fetch it again and redo your edit",
        )
    if request.if_none_match.contains_weak(tag):
        raise RefusalError(412, f"`If-None-Match` rules it out: {current.key!r} already exists")


def _shown(experiment: Experiment, status: int = 200) -> Response:
    current = lifecycle.as_of(experiment, datetime.now(UTC))
    return reply(current, status, {"ETag": f'"{experiment.revision}"'})


_ONE = "/v1/experiments/{key}"
_read = partial(Route, "GET", role="read", refusals=(404,))
_write = partial(
    Route,
    role="admin",
    replies={200: Experiment},
    refusals=(404, 409, 412),
    headers={
        "If-Match": "The ETag that the edit is based on.",
        "From": "Who makes the change, for the history.",
    },
)

ROUTES = (
    _read("/v1/experiments", list_experiments, replies={200: ExperimentList}, refusals=()),
    _read(_ONE, get_experiment, replies={200: Experiment}),
    _read(f"{_ONE}/report", get_report, replies={200: Report}),
    _write(
        "PUT",
        _ONE,
        put_experiment,
        replies={200: Experiment, 201: Experiment},
        body=Experiment,
        body_limit=MAX_BODY_BYTES,
    ),
    _write(
        "POST",
        f"{_ONE}/start",
        start_experiment,
        reply_headers={_WARNINGS: "A JSON array of warnings, if there is a harm alert."},
    ),
    _write("POST", f"{_ONE}/pause", pause_experiment),
    _write("POST", f"{_ONE}/stop", stop_experiment, body=StopRequest, body_required=False),
    _write("POST", f"{_ONE}/unblind", unblind_experiment),
)
