from datetime import UTC, datetime, timedelta

import pytest

from armwise.results.decision import Decision
from armwise.results.report import Report
from armwise_service.archive.last_reports import LastReports
from armwise_service.log.base import Write
from armwise_service.log.reports import StoredReport
from armwise_service.worker.refresher import Refresher
from armwise_service.worker.reporter import Outcome
from tests.support.stored import NOON, archive_of, batch, define


class Rig:
    """A refresher on a clock of its own, whose reports take `cost` seconds."""

    def __init__(self, storage):
        self.storage, self.now, self.cost, self.succeeds = storage, NOON.timestamp(), 0, True
        self.verdicts = {"over": "ship"}
        self.refresher = Refresher(storage, self.report, lambda: self.now)

    def report(self, keys):
        self.asked += keys
        for key in keys if self.succeeds else ():
            experiment, verdict = self.storage.definitions.current[key], self.verdicts.get(key)
            report = empty_report(key, self.now, verdict or "continue", experiment.stop)
            last_reports = LastReports(self.storage.log, archive_of(self.storage))
            last_reports.store(key, StoredReport.of(report, experiment.revision))
        self.now += self.cost
        return Outcome(self.succeeds, self.cost)

    def after(self, seconds):
        self.now, self.asked = self.now + seconds, []
        self.refresher.tick()
        return self.asked


def empty_report(key, moment, verdict="continue", stop=None):
    return Report(
        experiment=key,
        as_of=datetime.fromtimestamp(moment, UTC),
        control="a",
        primary="conversion",
        stop=stop,
        arms={},
        checks={},
        metrics={},
        decision=Decision(verdict=verdict, why="", rule="daily_looks"),
    )


@pytest.fixture
def rig(embedded):
    define(embedded, "live", start=NOON)
    define(embedded, "draft")
    define(embedded, "over", start=NOON - timedelta(20), stop=NOON - timedelta(10))
    rig = Rig(embedded)
    assert rig.after(0) == ["draft", "live", "over"]
    return rig


def test_nothing_is_made_again_until_events_arrive_and_the_interval_has_passed(rig):
    assert rig.after(31) == []
    rig.storage.log.append(batch(1))
    assert (rig.after(29), rig.after(2)) == ([], ["live"])


def test_the_clock_alone_moves_a_running_report_and_rarely_a_finished_one(rig):
    assert (rig.after(900), rig.after(86_400)) == (["live"], ["live", "over"])


def test_the_first_refresh_after_midnight_is_made_without_new_events(rig):
    assert rig.after(12 * 3600 - 40) == ["live"]
    assert (rig.after(31), rig.after(31)) == ([], ["live"])


def test_a_stopped_experiment_is_refreshed_until_it_has_its_verdict(rig):
    define(rig.storage, "refunds", start=NOON - timedelta(70), stop=NOON - timedelta(40))
    assert (rig.after(0), rig.after(900)) == (["refunds"], ["live", "refunds"])
    rig.verdicts["refunds"] = "inconclusive"
    assert (rig.after(900), rig.after(900)) == (["live", "refunds"], ["live"])


def test_a_changed_definition_is_reported_at_once(rig):
    define(rig.storage, "draft", revision=2, start=NOON)
    assert (rig.after(0), rig.after(0)) == (["draft"], [])


def test_slow_reports_are_followed_by_a_longer_rest(rig):
    rig.cost = 100
    assert rig.after(900) == ["live"]
    rig.storage.log.append(batch(1))
    assert (rig.after(399), rig.after(2)) == ([], ["live"])


def test_a_failure_is_tried_again_later_and_leaves_the_reports_ageing(rig):
    age, rig.succeeds = rig.storage.gauges().reports_age_seconds, False
    assert (rig.after(900), rig.after(1), rig.after(30)) == (["live"], [], ["live"])
    assert rig.storage.gauges().reports_age_seconds >= age


def test_every_replica_sees_the_latest_report_and_a_slow_worker_cannot_undo_it(
    storage, open_storage
):
    replica = open_storage(redis_url=storage.settings.redis_url)
    assert (replica.reports.json("feed"), replica.gauges().reports_age_seconds) == (None, None)
    for moment, latest in ((10, 10), (30, 30), (20, 30)):
        storage.reports.store("feed", StoredReport.of(empty_report("feed", moment), 1))
        assert replica.reports.all() == {"feed": empty_report("feed", latest)}
    assert replica.reports.all()["feed"] is replica.reports.all()["feed"]


def test_a_report_that_another_release_made_does_not_hide_the_others(embedded):
    for key in ("feed", "old"):
        embedded.reports.store(key, StoredReport.of(empty_report(key, 10), 1))
    embedded.log.put([Write("reports", "old", b'{"experiment": "old"}')])
    assert list(embedded.reports.all()) == ["feed"]
