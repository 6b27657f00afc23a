"""What a release has stored opens in every later one.

Each `format-N` holds a data folder, and its log again as Redis commands. Never edit or regenerate
one: a new format gets a folder of its own.
"""

import time
from pathlib import Path

import msgspec
import pytest

from armwise.reporting.build import build_report
from armwise_service.archive.compaction import GRACE_SECONDS, compact, sweep
from armwise_service.archive.last_reports import read_archived
from armwise_service.archive.snapshot import snapshot
from armwise_service.log.base import FORMAT
from tests.archive.earlier import copy_stored, lines
from tests.support.stored import archive_now, archive_of, batch, record_of, stored_rows


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request):
    return Path(__file__).with_name(f"format-{request.param}")


@pytest.fixture(params=["sqlite", "redis"])
def opened(request, stored, open_storage):
    return open_storage(redis_url=copy_stored(request, stored).redis_url)


def test_its_events_are_read_archived_and_merged_unchanged(stored, opened):
    def check():
        rows = msgspec.to_builtins(stored_rows(opened.settings))
        rows = [{name: value for name, value in row.items() if value is not None} for row in rows]
        [waiting] = [row for row in rows if row["id"] == "waiting"]
        expected = [*lines(stored / "events.jsonl"), waiting]
        assert sorted(rows, key=identity) == sorted(expected, key=identity)

    def identity(row):
        return row["type"], row["user"], row["id"]

    check()
    opened.log.append(batch("was forgotten", user="bob"))
    opened.outbox.drain(opened.log)
    archive_now(opened)
    archive, later = archive_of(opened), time.time() + 2 * GRACE_SECONDS
    assert compact(archive, later)
    sweep(archive.place, later)
    assert opened.log.backlog().entries == 0
    check()


def test_its_experiment_keeps_its_checksum_and_is_reported(opened):
    with snapshot(opened.settings, ["feed"]) as taken:
        [experiment] = taken.experiments
        report = build_report(experiment, taken.events, taken.at)
    assert archive_of(opened).definitions() == list(opened.definitions.current.values())
    assert experiment == opened.definitions.current["feed"]
    assert (experiment.checksum, experiment.shipped) == ("961f50b2285dc234", "b")
    assert {arm: value.mean for arm, value in report.metrics["revenue"].arms.items()} == {
        "a": (10 + 14) / 4,
        "b": (11 + 15) / 4,
    }


@pytest.mark.parametrize("stored", range(2, FORMAT + 1), indirect=True)
def test_its_records_and_last_reports_are_read_whole(opened):
    record, report = record_of(opened, "shop"), opened.reports.all()["shop"]
    assert [(taken.look.users, taken.verdict) for taken in record.looks] == [(200, "keep_control")]
    assert [(alert.arm, alert.metric) for alert in record.harm] == [("b", "conversion")]
    assert (report.decision.looks, report.decision.harm) == ([record.looks[0].look], record.harm)
    assert bytes(read_archived(archive_of(opened), "shop").report) == opened.reports.json("shop")
    assert opened.definitions.current["shop"].plan.rates == {"USD": 0.9}
