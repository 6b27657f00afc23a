"""The weekly digest: where each test of the past week stands, with its report attached."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from armwise.files.names import plural
from armwise.model.experiment import Experiment
from armwise.render import numbers
from armwise.render.formats import FORMATS
from armwise.render.outline.money import worth_in_a_line
from armwise.render.outline.readings import users
from armwise.render.outline.summary import summarise
from armwise.render.text import listed
from armwise.results.report import Report
from armwise.verdict.schedule import midnight
from armwise_service.log.report_status import ReportStatus
from armwise_service.notices.notice import Notice, Severity

WEEK = timedelta(weeks=1)
_ON_MONDAY_AT = timedelta(hours=8)
# Mail servers commonly refuse over 10 MB, and encoding adds a third.
_MOST_ATTACHED_BYTES = 7_000_000


def last_due(now: datetime) -> datetime:
    """When the latest digest fell due."""
    day = (now - _ON_MONDAY_AT).date()
    return midnight(day - timedelta(days=day.weekday())) + _ON_MONDAY_AT


def digest_id(due: datetime) -> str:
    """Such as `digest/2027-W01`."""
    return f"digest/{due:%G-W%V}"


def covered(
    experiments: Iterable[Experiment], statuses: Mapping[str, ReportStatus], due: datetime
) -> list[Experiment]:
    """Those that ran in the week before it fell due, and older ones whose reports fail."""
    return [
        one
        for one in experiments
        if one.start and one.start <= due and not one.archived
        if (one.stop or due) > due - WEEK or statuses.get(one.key, ReportStatus()).failure
    ]


def is_worth_waiting_for(experiment: Experiment, status: ReportStatus, due: datetime) -> bool:
    """Whether its report is on its way. A first failure is tried again within seconds."""
    if status.failure:
        return status.failure.attempts == 1
    return _is_behind(experiment, status, due)


def _is_behind(experiment: Experiment, status: ReportStatus, due: datetime) -> bool:
    return status.current < min(experiment.stop or due, due).timestamp()


def digest(
    experiments: Sequence[Experiment],
    reports: Mapping[str, Report],
    statuses: Mapping[str, ReportStatus],
    due: datetime,
) -> Notice:
    """A report that fails is named first, and its last good one is not passed off as new."""
    failed, lines, attachments, left_out = [], [], dict[str, bytes](), []
    for experiment in experiments:
        key = experiment.key
        status, report = statuses.get(key, ReportStatus()), reports.get(key)
        if status.failure:
            failed.append(f"{key}: its report failed (cause: {status.failure.cause}).")
        elif report is None or _is_behind(experiment, status, due):
            failed.append(f"{key}: its report is not up to date.")
        else:
            summary, page = summarise(report), FORMATS["html"](report)
            about = f"{report.state}, {plural(users(report), 'user')}"
            said = f"{key} ({about}): {summary.headline}. {summary.why} {worth_in_a_line(report)}"
            lines.append(said.rstrip())
            if len(page) + sum(map(len, attachments.values())) <= _MOST_ATTACHED_BYTES:
                attachments[f"{key}.html"] = page
            else:
                left_out.append(key)
    if left_out:
        lines.append(f"Too much to attach, so see the console for {listed(left_out)}.")
    title = f"Weekly digest of {numbers.day(due)}: {plural(len(experiments), 'experiment')}"
    if failed:
        title += f", {len(failed)} without a report"
    severity: Severity = "warning" if failed else "info"
    return Notice(digest_id(due), title, failed + lines, severity, due, "/", attachments)
