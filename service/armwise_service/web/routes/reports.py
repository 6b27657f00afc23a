"""An experiment's report, its breakdowns, and its users' rows."""

from typing import Literal, get_args

from armwise.errors import InputError
from armwise.reporting.question import Asked
from armwise.results.report import Report
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.route import Call, Reply, Route
from armwise_service.web.routes.transfers import file_reply

_Format = Literal["csv", "parquet", "jsonl"]


def get_report(call: Call, key: str) -> Reply:
    """Give the worker's latest report or, with `by`, make one now that has those breakdowns."""
    asked = _asked(call, key)
    if asked.by:
        return Reply(call.runtime.questions.report(key, asked))
    report = call.runtime.storage.reports.json(key)
    if report is None:
        raise RefusalError(404, f"{key!r} has no report yet: wait, or see that the worker runs")
    return Reply(report)


def get_users(call: Call, key: str) -> Reply:
    """Give a row for each user, with their arm, segments and part in every metric."""
    format, asked = call.request.args.get("format", "csv"), _asked(call, key)
    if format not in get_args(_Format):
        raise InputError(f"`format` must be one of {', '.join(get_args(_Format))}")
    return file_reply(call, lambda: call.runtime.questions.users(key, asked, format))


def _asked(call: Call, key: str) -> Asked:
    call.runtime.refresh()
    call.runtime.assigner(key)
    given = call.request.args
    if "metrics" in given:
        raise InputError("`metrics` is no parameter: give `metric`, once for each")
    return Asked(by=given.getlist("by"), metrics=given.getlist("metric"))


ROUTES = (
    Route(
        "GET",
        "/v1/experiments/{key}/report",
        get_report,
        "read",
        {200: Report},
        refusals=(400, 404, 429, 500),
        query={"by": str, "metric": str},
    ),
    Route(
        "GET",
        "/v1/experiments/{key}/users",
        get_users,
        "admin",
        {200: bytes},
        refusals=(400, 404, 429, 500, 505),
        query={"format": _Format, "by": str, "metric": str},
    ),
)
