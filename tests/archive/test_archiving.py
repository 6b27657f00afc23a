import dataclasses
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import duckdb
import pytest

from armwise.errors import InputError
from armwise_service.archive import snapshot as snapshot_module
from armwise_service.archive.archiver import Archiver
from armwise_service.archive.compaction import compact
from armwise_service.archive.listing import list_events
from armwise_service.archive.place import Place
from armwise_service.archive.snapshot import snapshot
from armwise_service.log.base import LogUnavailableError
from armwise_service.log.local_redis import free_port
from armwise_service.settings import Settings
from tests.support.redis import client
from tests.support.stored import (
    NOON,
    archive_now,
    archive_of,
    batch,
    crashing,
    define,
    experiment,
    rows_of,
    stored_ids,
)


def test_events_go_to_parquet_by_type_and_utc_day_and_leave_the_log(storage):
    storage.log.append(batch(1) + batch(2, type="click", item="i"))
    storage.log.append(batch(3, time=datetime.fromisoformat("2026-03-03T00:30:00+01:00")))
    storage.log.append(batch(4, day=1))
    archive_now(storage)
    files = f"{storage.settings.archive_location}/events/*/*/*.parquet"
    assert duckdb.sql(f"SELECT id, type, day::TEXT FROM '{files}' ORDER BY id").fetchall() == [
        ("1", "visit", "2026-03-02"),
        ("2", "click", "2026-03-02"),
        ("3", "visit", "2026-03-02"),
        ("4", "visit", "2026-03-03"),
    ]
    gauges = storage.gauges()
    assert (gauges.log_entries, gauges.archive_lag_seconds) == (0, 0)


def test_a_crash_at_any_step_loses_nothing(storage):
    sent = set()
    for crash in crashing(storage.log):
        sent |= {f"{crash.step}a", f"{crash.step}b"}
        storage.log.append(batch(f"{crash.step}a") + batch(f"{crash.step}b", day=1))
        with crash:
            archive_now(storage)
        assert set(stored_ids(storage.settings)) == sent
        archive_now(storage)
        assert (storage.log.backlog().entries, set(stored_ids(storage.settings))) == (0, sent)
    assert len(sent) > 10


def test_a_crash_at_any_step_of_the_first_round_leaves_an_archive_that_works(open_storage):
    for crash in crashing():
        storage = open_storage(str(crash.step))
        storage.log.append(batch(1))
        with crash:
            archive_now(storage)
        archive_now(storage)
        assert set(stored_ids(storage.settings)) == {"1"}


def test_an_unwritable_archive_leaves_the_events_in_the_log(storage, tmp_path):
    archive_of(storage).claim(storage.log)
    blocked = tmp_path / "data" / "archive" / "events"
    blocked.touch()
    storage.log.append(batch(1))
    with pytest.raises(NotADirectoryError):
        archive_now(storage)
    blocked.unlink()
    assert (storage.log.backlog().entries, stored_ids(storage.settings)) == (1, ["1"])


def test_a_log_that_refuses_deletions_is_not_archived_over_and_over(embedded, monkeypatch):
    def refuse(ids):
        raise LogUnavailableError

    embedded.log.append(batch(1))
    archiver = Archiver(embedded.log, archive_of(embedded))
    with monkeypatch.context() as patch:
        patch.setattr(embedded.log, "delete", refuse)
        for _ in range(3):
            with pytest.raises(LogUnavailableError):
                archiver.run()
    archiver.run()
    assert stored_ids(embedded.settings) == ["1"]


def test_a_reader_misses_nothing_while_two_workers_drain_archive_and_compact(storage, open_storage):
    done = threading.Event()

    def work(own):
        while not done.is_set():
            storage.outbox.drain(own.log)
            archive_now(own)
            compact(archive_of(own), now=4e9)

    with ThreadPoolExecutor() as pool:
        url = storage.settings.redis_url
        workers = [pool.submit(work, open_storage(redis_url=url)) for _ in range(2)]
        try:
            for count in range(1, 13):
                (storage.outbox if count % 2 else storage.log).append(batch(count))
                assert len(set(stored_ids(storage.settings))) == count
        finally:
            done.set()
    assert [worker.result() for worker in workers] == [None, None]


@pytest.mark.parametrize("before", ["_spill", "list_events"])
def test_an_event_that_moves_on_between_two_reads_is_still_seen(embedded, monkeypatch, before):
    def move_on_first(*arguments):
        embedded.outbox.drain(embedded.log)
        archive_now(embedded)
        return original(*arguments)

    original = getattr(snapshot_module, before)
    monkeypatch.setattr(snapshot_module, before, move_on_first)
    embedded.outbox.append(batch("outbox"))
    embedded.log.append(batch("log"))
    assert set(stored_ids(embedded.settings)) == {"outbox", "log"}


def test_worker_and_reader_refuse_an_archive_that_is_not_the_logs_own(storage, tmp_path):
    storage.log.append(batch(1))
    archive_now(storage)
    storage.log.append(batch(2))
    other = type(storage)(dataclasses.replace(storage.settings, archive=str(tmp_path / "other")))
    for use in (lambda: archive_now(other), lambda: stored_ids(other.settings)):
        with pytest.raises(InputError, match=f"made at {storage.settings.archive_location}"):
            use()
    assert not (tmp_path / "other").exists()

    shutil.move(storage.settings.archive_location, tmp_path / "other")
    with pytest.raises(InputError, match="no longer at"):
        archive_now(storage)
    assert stored_ids(other.settings) == ["1", "2"]
    other.close()


def test_the_archive_alone_has_events_and_definitions(open_storage, redis_url, redis_server):
    storage = open_storage(redis_url=redis_url)
    storage.log.append(batch(1))
    archive_now(storage)
    revisions = [experiment("feed", 9), experiment("feed", 10), experiment("Feed")]
    archive_of(storage).store_definitions(revisions)
    client(redis_server).flushall()
    storage.settings.definitions_copy.unlink()
    with snapshot(storage.settings, all_days=True) as taken:
        assert [(e.key, e.revision) for e in taken.experiments] == [("Feed", 1), ("feed", 10)]
        assert len(rows_of(taken.events)) == 1


def test_an_archive_of_a_newer_format_is_refused(embedded, tmp_path):
    archive_of(embedded).claim(embedded.log)
    [identity] = (tmp_path / "data" / "archive" / "identity").iterdir()
    identity.write_text(json.dumps(json.loads(identity.read_text()) | {"format": 99, "new": 1}))
    embedded.log.append(batch(1))
    for use in (lambda: archive_now(embedded), lambda: stored_ids(embedded.settings)):
        with pytest.raises(InputError, match="newer format"):
            use()


def test_a_snapshot_has_only_the_days_that_its_experiments_need(embedded):
    define(embedded, start=NOON, stop=NOON.replace(day=9))
    define(embedded, "draft")
    for day in (-30, -14, 0, 7, 30):
        embedded.log.append(batch(day, day=day))
    embedded.log.append(batch("refund", type="refund", day=30, order="o", value=1))
    archive_now(embedded)
    with snapshot(embedded.settings) as taken:
        draft, feed = (rows_of(taken.events_of(e)) for e in taken.experiments)
    assert (draft, {row["id"] for row in feed}) == ([], {"-14", "0", "7", "refund"})
    assert len(list_events(Place(embedded.settings.archive_location)).live) == 6


def test_reading_says_what_is_missing_and_creates_nothing(embedded, tmp_path):
    with pytest.raises(InputError, match="no Armwise data in"):
        stored_ids(Settings(data=tmp_path / "typo"))
    with pytest.raises(InputError, match=r"Redis at .* cannot be used"):
        stored_ids(Settings(data=tmp_path / "typo", redis_url=f"redis://127.0.0.1:{free_port()}"))
    assert not (tmp_path / "typo").exists()
    define(embedded)
    with (
        pytest.raises(InputError, match="did you mean `feed`"),
        snapshot(embedded.settings, ["fead"]),
    ):
        pass
