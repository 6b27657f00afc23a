"""What there is to tell of an experiment. It quotes only its report, so it is blind if that is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from armwise.model.experiment import Experiment
from armwise.render.outline.money import worth_in_a_line
from armwise.render.outline.programme import DROP_CAUSES
from armwise.render.outline.readings import held_back
from armwise.render.outline.summary import verdict_tag
from armwise.results.report import Report

# Apprise's names.
Severity = Literal["info", "success", "warning", "failure"]

_VERDICT_SEVERITY: dict[str, Severity] = {"ship": "success", "invalid": "failure"}


@dataclass(frozen=True)
class Notice:
    """`id` is the same whoever makes it, and whenever."""

    id: str
    title: str
    lines: list[str]
    severity: Severity
    # When it happened.
    at: datetime
    # Of the console's page about it.
    path: str
    # File name -> an HTML page.
    attachments: Mapping[str, bytes] = field(default_factory=dict)


def page_of(key: str) -> str:
    """The path of an experiment's report in the console."""
    return f"/console/experiments/{key}"


def of_report(report: Report) -> Iterator[Notice]:
    """Its harm alerts, then its verdict or the doubts that hold one back."""
    key, decision = report.experiment, report.decision

    def notice(id: str, title: str, why: str, severity: Severity, at: datetime) -> Notice:
        return Notice(f"{key}/{id}", f"{key}: {title}", [why], severity, at, page_of(key))

    # For what has no date of its own.
    ended = min(report.stop or report.as_of, report.as_of)
    for alert in decision.harm:
        id, title = f"harm/{alert.arm}/{alert.metric}", f"Harm alert for {alert.arm}"
        yield notice(id, title, alert.why, "failure", alert.at or ended)
    looked = max([ended, *(look.at for look in decision.looks[-1:])])
    if decision.withdrawn:
        title = "The verdict is withdrawn"
        yield notice("withdrawn", title, decision.why, "failure", decision.withdrawn)
    elif decision.verdict != "continue":
        title = " ".join(filter(None, [verdict_tag(report)[0], decision.arm]))
        severity = _VERDICT_SEVERITY.get(decision.verdict, "info")
        why = f"{decision.why} {worth_in_a_line(report)}".rstrip()
        yield notice(f"verdict/{decision.verdict}", title, why, severity, looked)
    else:
        for doubt in held_back(report):
            title = "A doubt holds the verdict back"
            yield notice(f"doubt/{doubt}", title, decision.why, "warning", looked)


def of_drops(experiment: Experiment) -> Iterator[Notice]:
    """One for each dropped arm."""
    key = experiment.key
    for drop in experiment.drops:
        said = (
            f"{drop.arm} was switched off for good, {DROP_CAUSES[drop.cause]}. Its users now get "
            "the other arms."
        )
        title = f"{key}: {drop.arm} was dropped"
        yield Notice(f"{key}/dropped/{drop.arm}", title, [said], "warning", drop.at, page_of(key))
