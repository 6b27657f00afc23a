"""Archived tests count in the weekly index by their last reports, as they are shipped now."""

from msgspec.structs import replace

from armwise.reporting.api import experiment_of
from armwise.results.worth import Worth
from armwise_service.cli.unlisted_reports import _unlisted
from tests.support.logs import at, experiment, exposure, report_of


def test_the_definition_says_what_is_shipped_and_a_missing_report_is_named():
    running = report_of([exposure("u", "a")], 1)
    stopped = replace(running, state="stopped", worth={"b": Worth(shipped=at(9))})
    last = {"kept": stopped, "undone": stopped, "early": running, "listed": stopped}
    defined = [
        experiment_of(experiment(key=key, stop=at(9), shipped="b", unshipped=key == "undone"))
        for key in (*last, "never")
    ]
    found = _unlisted(defined, ["listed"], last.get)
    assert [report.worth["b"].shipped for report in found.reports] == [at(9), None]
    assert list(found.missing) == ["early", "never"]
