"""OpenFeature's remote evaluation protocol: a flag is an experiment, its value an arm's name."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from flask import Response

from armwise.errors import InputError
from armwise.model.values import Id, JsonObject, check_object, clean_user
from armwise_service.assignment.assigner import Assignment, Reason
from armwise_service.web.bodies import decode
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.route import JSON, Call, ErrorFormat, Route, reply

ErrorCode = Literal[
    "PARSE_ERROR", "TARGETING_KEY_MISSING", "INVALID_CONTEXT", "FLAG_NOT_FOUND", "GENERAL"
]
FlagReason = Literal["SPLIT", "TARGETING_MATCH", "DISABLED", "STATIC"]

# Any other reason is STATIC.
_FLAG_REASONS: dict[Reason, FlagReason] = {
    "bucketed": "SPLIT",
    "forced": "TARGETING_MATCH",
    "draft": "DISABLED",
    "paused": "DISABLED",
    "stopped": "DISABLED",
}
# Checked by hand, as the protocol has an error code of its own for it.
_NAMES_A_USER = msgspec.Meta(
    extra_json_schema={
        "properties": {"targetingKey": msgspec.json.schema(Id)},
        "required": ["targetingKey"],
    }
)


class EvaluationRequest(msgspec.Struct):
    """`context.targetingKey` is the user, and the rest of `context` their attributes."""

    context: Annotated[JsonObject, _NAMES_A_USER] | None = None


class FlagMetadata(msgspec.Struct):
    """As in the reply of /v1/assign."""

    enrolled: bool
    reason: Reason


class FlagEvaluation(msgspec.Struct):
    """`value` and `variant` are both the arm's name."""

    key: str
    value: str
    variant: str
    reason: FlagReason
    metadata: FlagMetadata


class BulkEvaluation(msgspec.Struct):
    """Every experiment's arm for one user."""

    flags: list[FlagEvaluation]


class EvaluationFailure(msgspec.Struct, rename="camel", omit_defaults=True):
    """The protocol's own form of an error."""

    error_code: ErrorCode
    error_details: str
    key: str | None = None


class _ContextError(RefusalError):
    def __init__(self, code: ErrorCode, detail: str) -> None:
        super().__init__(400, detail)
        self.code = code


_REQUEST = msgspec.json.Decoder(EvaluationRequest)


def evaluate_flag(call: Call, key: str) -> Response:
    """Give a user's arm in one experiment, and log an exposure if they are enrolled."""
    assigner = call.runtime.assigner(key)
    user, attributes = _user_of(call)
    assignment = call.runtime.recorder.assign(assigner, user, attributes, datetime.now(UTC))
    return reply(_evaluation(key, assignment))


def evaluate_flags(call: Call) -> Response:
    """Give a user's arm in every experiment. It logs no exposure, as none may be shown."""
    call.runtime.require_definitions()
    (user, attributes), now = _user_of(call), datetime.now(UTC)
    flags = [
        _evaluation(key, assigner.assign(user, attributes, now))
        for key, assigner in call.runtime.assigners.items()
    ]
    response = reply(BulkEvaluation(flags))
    tag = hashlib.blake2s(response.get_data(), digest_size=16).hexdigest()
    if call.request.if_none_match.contains_weak(tag):
        response = Response(status=304)
    response.set_etag(tag)
    return response


def _user_of(call: Call) -> tuple[str, JsonObject]:
    context = (decode(_REQUEST, call.body).context if call.body else None) or {}
    user = context.pop("targetingKey", None)
    if user is None or user == "":
        raise _ContextError("TARGETING_KEY_MISSING", "`context.targetingKey` must name the user")
    try:
        check_object(context, "context")
        return clean_user(msgspec.convert(user, Id), "targetingKey"), context
    except msgspec.ValidationError as error:
        raise _ContextError("INVALID_CONTEXT", f"`targetingKey`: {error}") from None
    except InputError as error:
        raise _ContextError("INVALID_CONTEXT", str(error)) from None


def _evaluation(key: str, assignment: Assignment) -> FlagEvaluation:
    arm, reason = assignment.arm.name, assignment.reason
    metadata = FlagMetadata(assignment.enrolled, reason)
    return FlagEvaluation(key, arm, arm, _FLAG_REASONS.get(reason, "STATIC"), metadata)


def _failure(refusal: RefusalError, path_values: Mapping[str, str]) -> EvaluationFailure:
    by_status: dict[int, ErrorCode] = {400: "PARSE_ERROR", 404: "FLAG_NOT_FOUND"}
    code = by_status.get(refusal.status, "GENERAL")
    if isinstance(refusal, _ContextError):
        code = refusal.code
    return EvaluationFailure(code, refusal.problem.detail, path_values.get("key"))


_FAILURES = ErrorFormat(JSON, EvaluationFailure, _failure)

ROUTES = (
    Route(
        "POST",
        "/ofrep/v1/evaluate/flags/{key}",
        evaluate_flag,
        "app",
        {200: FlagEvaluation},
        EvaluationRequest,
        refusals=(404,),
        errors=_FAILURES,
    ),
    Route(
        "POST",
        "/ofrep/v1/evaluate/flags",
        evaluate_flags,
        "app",
        {200: BulkEvaluation, 304: None},
        EvaluationRequest,
        headers={"If-None-Match": "The ETag of the evaluation that the client holds."},
        errors=_FAILURES,
    ),
)
