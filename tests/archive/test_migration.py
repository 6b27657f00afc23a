"""Release 0.1 kept its verdicts only in the log's last reports. They must stay on record.

That release's `serve` wrote `format-1-verdicts`, once with each kind of log. Never regenerate it.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

from armwise.results.record import Record
from armwise_service.archive.backup import back_up
from armwise_service.archive.erasure import forget
from armwise_service.archive.last_reports import LastReports, read_archived
from armwise_service.archive.reporting import make_report
from armwise_service.archive.retention import expire
from armwise_service.archive.snapshot import snapshot
from armwise_service.assignment.assigner import Assigner
from armwise_service.assignment.visitor import Visitor
from armwise_service.log.base import FORMAT
from armwise_service.storage import Storage
from tests.archive.earlier import copy_stored
from tests.support.service import Service
from tests.support.stored import NOON, archive_of, crashing, record_of, refresh_now

STORED = Path(__file__).with_name("format-1-verdicts")
# As that release gave them: the checksum, the verdict, and the arms of the users u0 to u23.
RELEASED = {
    "harmed": ("9256bd91e190079a", "continue", "bbabbabaaababbbaaabbbbbb"),
    "kept": ("80813a43bb8721fa", "keep_control", "baaaabbbaabaabaabbaaaaab"),
    "open": ("dcb5d16b3e042ca9", "continue", "abaaaaabaabababbaaabbbba"),
    "shipped": ("c380cc993bb361ef", "ship", "bbbbbaaaaaaaabababbabaab"),
}


@pytest.fixture(params=["sqlite", "redis"])
def settings(request):
    return copy_stored(request, STORED)


@pytest.fixture
def old(settings, open_storage):
    return open_storage(redis_url=settings.redis_url)


def decisions(storage):
    return {key: report.decision for key, report in storage.reports.all().items()}


def edit(storage, key):
    def edited(experiments):
        current = experiments[key]
        return msgspec.structs.replace(current, hypothesis="edited", revision=current.revision + 1)

    storage.definitions.update(edited)


def test_arms_checksums_and_reports_are_as_they_were(old):
    reports, found = old.reports.all(), {}
    for key, experiment in old.definitions.current.items():
        assigner = Assigner(experiment)
        arms = "".join(assigner.assign(Visitor.of(f"u{n}"), NOON).arm.name for n in range(24))
        found[key] = experiment.checksum, reports[key].decision.verdict, arms
    assert found == RELEASED


def test_the_worker_records_verdicts_and_alerts_and_judges_the_rest_anew(old):
    before = decisions(old)
    for key in RELEASED:
        edit(old, key)
    assert refresh_now(old)
    after = decisions(old)
    for key in ("shipped", "kept"):
        assert record_of(old, key) == Record(earlier=before[key], harm=before[key].harm)
        assert "earlier rule" in after[key].note
        assert after[key].why.startswith(before[key].why)
        for field in ("verdict", "arm", "rule", "looks", "harm"):
            assert getattr(after[key], field) == getattr(before[key], field)
    assert len(before["harmed"].harm) == 1
    assert record_of(old, "harmed").harm == after["harmed"].harm == before["harmed"].harm
    assert (after["open"].rule, after["open"].verdict) == ("daily_looks", "inconclusive")
    assert [record_of(old, key).earlier for key in ("harmed", "open")] == [None, None]


def test_a_report_has_the_verdict_before_any_worker_and_leaves_the_format_alone(settings):
    def files():
        return {path: path.read_bytes() for path in settings.data.rglob("*.json")}

    before = files()
    with snapshot(settings, ["open", "shipped"]) as taken:
        undecided, shipped = (make_report(taken, experiment) for experiment in taken.experiments)
    decision = shipped.report.decision
    assert (decision.verdict, decision.rule, shipped.unrecorded) == ("ship", "always_valid", None)
    assert "until an upgraded worker has run" in undecided.unrecorded
    assert files() == before


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_crash_at_any_step_of_recording_it_loses_no_verdict(settings, open_storage, tmp_path):
    for crash in crashing():
        shutil.copytree(settings.data, tmp_path / str(crash.step))
        storage = open_storage(str(crash.step))
        with crash:
            LastReports(storage.log, archive_of(storage)).restore("shipped")
        LastReports(storage.log, archive_of(storage)).restore("shipped")
        assert record_of(storage, "shipped").verdict == "ship"
    assert crash.step > 2


def test_a_backup_has_the_verdicts_and_reports(old, open_storage, tmp_path):
    back_up(old.settings, tmp_path / "copy")
    copy = open_storage("copy")
    assert copy.reports.all() == old.reports.all()
    assert record_of(copy, "shipped").earlier == decisions(old)["shipped"]
    assert record_of(copy, "harmed").harm == decisions(old)["harmed"].harm


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_the_move_to_redis_takes_the_verdicts_along(settings, open_storage, redis_url):
    with closing(Storage(settings)) as embedded:
        before = decisions(embedded)
    moved = open_storage(redis_url=redis_url)
    assert not settings.embedded_log.exists()
    assert decisions(moved) == before
    assert refresh_now(moved, "shipped")
    assert record_of(moved, "shipped").earlier == before["shipped"]


def test_an_expired_experiments_report_is_archived_as_it_is(old):
    archive, report = archive_of(old), old.reports.json("kept")
    kept = old.definitions.current["kept"]
    assert expire(archive.place, [kept], ["kept"], 1, NOON + timedelta(99))
    assert refresh_now(old, "kept")
    assert bytes(read_archived(archive, "kept").report) == old.reports.json("kept") == report
    assert record_of(old, "kept").verdict == "keep_control"


def test_forget_takes_a_segment_out_of_an_old_report_and_leaves_its_verdict(old):
    before = decisions(old)["shipped"]
    assert b"ann@example.com" in old.reports.json("shipped")
    forget(old, archive_of(old), "shipped-a0")
    assert b"ann@example.com" not in old.reports.json("shipped")
    assert refresh_now(old, "shipped")
    assert record_of(old, "shipped").earlier == before


def test_each_store_is_marked_with_the_new_format_when_it_is_first_written_to(old):
    def marks():
        data = old.settings.data
        if old.settings.redis_url:
            log = int(old.log.get("meta", "format"))
        else:
            with closing(sqlite3.connect(data / "log.sqlite")) as db:
                [(log,)] = db.execute("PRAGMA user_version")
        files = [data / "experiments.json", *(data / "archive" / "identity").iterdir()]
        return log, *(json.loads(path.read_text())["format"] for path in files)

    assert marks() == (1, 1, 1)
    edit(old, "open")
    assert marks() == (FORMAT, FORMAT, 1)
    archive = archive_of(old)
    former = archive.place.names("experiments")
    archive.claim(old.log)
    archive.store_definitions(old.definitions.current.values())
    assert marks() == (FORMAT, FORMAT, FORMAT)
    # Release 0.1 reads that folder before any mark, and must get as far as its advice to upgrade.
    assert archive.place.names("experiments") == former
    assert archive.definitions() == list(old.definitions.current.values())


@pytest.mark.parametrize("settings", ["redis"], indirect=True)
def test_an_old_report_is_served_as_it_was_stored(old, tmp_path):
    with Service(tmp_path, old.settings.redis_url, workers=1, worker=False) as service:
        reply = service.get("/v1/experiments/shipped/report")
        assert reply.data == old.reports.json("shipped")
        assert service.metric("armwise_report_verdict", experiment="shipped", verdict="ship") == 1
        assert "Armwise-Warnings" in service.post("/v1/experiments/harmed/start").headers
