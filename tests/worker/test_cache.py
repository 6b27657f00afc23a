"""The cache in the data folder, as the worker, `report`, `forget` and `backup` treat it."""

import json
import os
import stat
import struct
import time
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
from typer.testing import CliRunner

from armwise.errors import InputError
from armwise.incremental.cache import locked
from armwise_service.archive import erasure, reporting
from armwise_service.archive.backup import back_up
from armwise_service.archive.erasure import forget
from armwise_service.cli.main import app
from armwise_service.log.batches import encode_batch
from armwise_service.log.leases import Leases
from armwise_service.worker.refresher import Refresher
from armwise_service.worker.team import Team
from tests.support.stored import (
    archive_now,
    archive_of,
    batch,
    define,
    refresh_now,
    shoppers,
    work_now,
)

START = datetime.now(UTC) - timedelta(3)
ANN = "ann-7Qx93kZp"


def run_test(storage, key="feed"):
    define(storage, key, start=START, plan={"days": 30})
    storage.log.append(encode_batch(shoppers(20, (4, 9), key, START)))
    storage.log.append(entry(ANN, key))
    archive_now(storage)


def entry(user, key="feed"):
    return batch(key, type="exposure", user=user, experiment=key, arm="a", time=START)


def cached(storage, pattern="*"):
    files = (path for path in storage.settings.cache_folder.rglob(pattern) if path.is_file())
    return {path: path.read_bytes() for path in files if path.name != "lock"}


def holds_ann(storage):
    return any(ANN.encode() in content for content in cached(storage).values())


def users_reported(storage, *flags):
    arguments = ["report", "feed", "--json", *flags]
    done = CliRunner().invoke(app, arguments, env=storage.settings.environment())
    assert done.exit_code == 0, done.output
    return sum(arm["users"] for arm in json.loads(done.stdout)["arms"].values())


def test_the_command_uses_it_only_for_the_present_and_when_it_is_free(embedded, tmp_path):
    run_test(embedded)
    assert users_reported(embedded) == 41
    before = cached(embedded)
    assert len(cached(embedded, "*.duckdb")) == 1
    assert stat.S_IMODE(embedded.settings.cache_folder.stat().st_mode) == 0o700

    embedded.log.append(entry("late"))
    assert users_reported(embedded, "--as-of", (START + timedelta(2)).isoformat()) == 42
    with locked(embedded.settings.cache_folder):
        assert users_reported(embedded) == 42
    embedded.outbox.append(entry("waiting"))
    assert users_reported(embedded) == 43
    assert cached(embedded) == before

    embedded.outbox.drain(embedded.log)
    assert users_reported(embedded) == 43
    assert cached(embedded) != before
    back_up(embedded.settings, tmp_path / "copy")
    assert not (tmp_path / "copy" / "cache").exists()


def test_a_settled_experiment_and_a_draft_have_nothing_in_it(embedded):
    start = START - timedelta(30)
    define(embedded, "draft")
    define(embedded, start=start, plan={"days": 1})
    embedded.log.append(encode_batch(shoppers(100, (20, 70), start=start)))
    assert refresh_now(embedded)
    assert len(cached(embedded, "*.duckdb")) == 1
    define(embedded, revision=2, start=start, stop=start + timedelta(9), plan={"days": 1})
    assert refresh_now(embedded)
    assert embedded.reports.stamp("feed").final
    assert refresh_now(embedded)
    assert cached(embedded) == {}


def test_forget_cleans_its_own_cache_and_another_worker_its_own_with_no_report_to_make(
    open_storage, redis_url, tmp_path
):
    def without_reports(asked):
        return work_now(there, asked) if asked.clean_cache else pytest.fail("a report was made")

    shared = {"redis_url": redis_url, "archive": str(tmp_path / "archive")}
    here, there = open_storage(**shared), open_storage("there", **shared)
    run_test(here)
    there.definitions.refresh()
    for storage in (here, there):
        assert refresh_now(storage)
        assert holds_ann(storage)
    team, now = Team(Leases(there.log, "there")), [time.time()]
    team.own = lambda keys: []
    refresher = Refresher(there, team, without_reports, lambda: now[0])
    refresher.tick()

    assert forget(here, archive_of(here), ANN).cache_failure is None
    assert (holds_ann(here), holds_ann(there)) == (False, True)
    now[0] += 2
    refresher.tick()
    assert not holds_ann(there)
    assert [len(cached(storage, "*.duckdb")) for storage in (here, there)] == [1, 1]
    assert users_reported(here) == users_reported(there) == 40


def test_forget_says_so_if_the_cache_stays_busy(embedded, monkeypatch):
    monkeypatch.setattr(erasure, "_CACHE_WAIT_SECONDS", 0)
    with locked(embedded.settings.cache_folder):
        done = CliRunner().invoke(app, ["forget", ANN], env=embedded.settings.environment())
    assert "The cache may still hold their events" in done.stdout


@pytest.mark.parametrize("was_copied", [False, True])
def test_a_damaged_file_fails_only_the_reports_that_read_it(embedded, was_copied):
    long_ago = START - timedelta(40)
    define(embedded, "long", start=long_ago, plan={"days": 300})
    embedded.log.append(encode_batch(shoppers(20, (4, 9), "long", long_ago)))
    archive_now(embedded)
    if was_copied:
        assert refresh_now(embedded)
    damaged = min(embedded.settings.data.rglob("type=exposure/*/*.parquet"))
    damaged.write_bytes(b"cut")
    run_test(embedded)
    refresh_now(embedded)
    assert embedded.report_statuses.of("feed").failure is None
    assert embedded.reports.all()["feed"].arms["a"].users == 21
    if not was_copied:
        assert damaged.name in embedded.report_statuses.of("long").failure.message
        assert len(cached(embedded, "*.duckdb")) == 1


# A price, when rows were first seen, and a user's id.
@pytest.mark.parametrize("sound", [struct.pack("d", 10), struct.pack("qq", 1, 1), b"feed-a0"])
def test_bytes_that_rot_unnoticed_by_the_file_system_change_no_number(embedded, sound):
    def revenue():
        assert refresh_now(embedded)
        return embedded.reports.all()["feed"].metrics["revenue"].arms

    run_test(embedded)
    before = revenue()
    for path, content in cached(embedded, "*.arrows").items():
        times = path.stat().st_atime_ns, path.stat().st_mtime_ns
        path.write_bytes(content.replace(sound, sound[:-1] + b"A"))
        os.utime(path, ns=times)
    users = [f"feed-{arm}{number}" for arm in "ab" for number in range(20)]
    index = cached(embedded, "*.arrows").keys()
    for visit in range(2):
        for user in users:
            embedded.log.append(batch(visit, user=user, time=START + timedelta(1)))
        assert revenue() == before
    assert index.isdisjoint(cached(embedded, "*.arrows"))


def out_of_memory():
    raise InputError("raise --memory-mb") from duckdb.OutOfMemoryException()


@pytest.mark.parametrize(("cause", "fail"), [("memory", out_of_memory), ("bug", lambda: {}[ANN])])
def test_a_failure_is_noted_with_its_cause_and_holds_up_no_other(
    embedded, monkeypatch, cause, fail
):
    def make_report(taken, experiment, *more, **options):
        return fail() if experiment.key == "bad" else original(taken, experiment, *more, **options)

    original = reporting.make_report
    monkeypatch.setattr(reporting, "make_report", make_report)
    for key in ("bad", "feed"):
        run_test(embedded, key)
    refresher = Refresher(
        embedded, Team(Leases(embedded.log, "one")), lambda b: work_now(embedded, b)
    )
    for _ in range(2):
        refresher.tick()
    assert list(embedded.reports.all()) == ["feed"]
    assert embedded.report_statuses.of("bad").failure.cause == cause
    monkeypatch.undo()
    forget(embedded, archive_of(embedded), ANN)
    assert ANN not in embedded.report_statuses.of("bad").failure.message
