from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import get_ident

import pytest

from armwise.errors import InputError
from armwise.model.placement import Placement
from armwise_service.archive.backup import back_up
from armwise_service.experiments import lifecycle
from armwise_service.experiments.placement_edits import set_default
from armwise_service.log.definitions import read_copy, read_log
from armwise_service.log.local_redis import free_port
from armwise_service.storage import Storage
from armwise_service.worker.reporter import ReportBatch
from tests.support.redis import client
from tests.support.service import eventually
from tests.support.stored import (
    NOON,
    archive_now,
    archive_of,
    batch,
    define,
    experiment,
    stored_ids,
    stored_rows,
    work_now,
    worker_of,
)


def revisions(experiments):
    return {experiment.key: experiment.revision for experiment in experiments}


def test_a_change_reaches_another_process_and_leaves_the_rest_untouched(storage, open_storage):
    define(storage, "old")
    other, seen = open_storage(redis_url=storage.settings.redis_url), []
    other.start(seen.append)
    define(storage, "new")
    eventually(lambda: "new" in seen[-1])
    assert seen[-1]["old"] is seen[0]["old"]


def test_a_poll_that_finds_no_change_is_one_small_read(open_storage, redis_url, redis_server):
    storage = open_storage(redis_url=redis_url)
    define(storage)
    storage.definitions.refresh()
    client(redis_server).config_resetstat()
    storage.definitions.refresh()
    calls = client(redis_server).info("commandstats")
    assert calls["cmdstat_hget"]["calls"] == 1
    assert "cmdstat_hgetall" not in calls


def test_a_change_is_checked_against_what_others_wrote_meanwhile(storage, open_storage):
    other, seen = open_storage(redis_url=storage.settings.redis_url), []

    def change(experiments):
        seen.append(list(experiments))
        define(other, "rival")
        return experiment("mine")

    storage.definitions.update(change)
    assert seen == [[], ["rival"]]


def test_many_writers_at_once_lose_no_change(storage, open_storage):
    define(storage)
    writers = [open_storage(redis_url=storage.settings.redis_url) for _ in range(4)]

    def raise_revision(writer):
        writer.definitions.update(lambda now: experiment(revision=now["feed"].revision + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(raise_revision, writers * 5))
    assert revisions(read_log(storage.log)) == {"feed": 21}
    assert revisions(read_copy(storage.settings.definitions_copy)) == {"feed": 21}


def test_a_restart_during_an_outage_has_the_last_good_definitions(open_storage, redis_url):
    define(open_storage(redis_url=redis_url))
    nowhere = f"redis://127.0.0.1:{free_port()}"
    restarted = open_storage(redis_url=nowhere)
    restarted.start()
    assert (restarted.definitions.loaded, list(restarted.definitions.current)) == (True, ["feed"])
    assert not open_storage("new", redis_url=nowhere).definitions.loaded


def test_a_process_with_a_copy_starts_without_asking_the_log(embedded, monkeypatch):
    define(embedded)
    fresh, askers = Storage(embedded.settings), []
    monkeypatch.setattr(fresh.definitions, "refresh", lambda: askers.append(get_ident()))
    with closing(fresh):
        fresh.start()
        assert list(fresh.definitions.current) == ["feed"]
        assert get_ident() not in eventually(lambda: askers)


def test_a_process_starts_although_the_copy_has_been_damaged(embedded):
    define(embedded)
    embedded.settings.definitions_copy.write_text("{")
    with closing(Storage(embedded.settings)) as fresh:
        fresh.start()
        assert list(fresh.definitions.current) == ["feed"]


def test_an_emptied_redis_gets_the_definitions_back_and_an_older_one_never_wins(
    open_storage, redis_url, redis_server
):
    storage = open_storage(redis_url=redis_url)
    define(storage, "feed", revision=3)
    client(redis_server).flushall()
    newcomer = open_storage("new", redis_url=redis_url)
    define(newcomer, "feed", revision=1)
    define(newcomer, "other")

    storage.definitions.refresh()
    newcomer.definitions.refresh()
    for held in (storage.definitions.current.values(), newcomer.definitions.current.values()):
        assert revisions(held) == revisions(read_log(storage.log)) == {"feed": 3, "other": 1}


def test_a_folder_that_is_given_a_redis_url_keeps_events_and_definitions(open_storage, redis_url):
    before = open_storage()
    define(before)
    before.log.append(batch("archived"))
    archive_now(before)
    before.log.append(batch("logged"))
    [entry] = before.log.entries()
    before.close()
    before.settings.definitions_copy.unlink()
    with_redis = type(before.settings)(data=before.settings.data, redis_url=redis_url)
    assert stored_ids(with_redis) == ["archived", "logged"]

    after = open_storage(redis_url=redis_url)
    assert not after.settings.embedded_log.exists()
    assert revisions(read_log(after.log)) == {"feed": 1}
    rows = {row["id"]: row["received"] for row in stored_rows(after.settings)}
    assert (len(rows), rows["logged"]) == (2, entry.received)


def test_a_folder_that_used_redis_is_not_used_without_it(open_storage, redis_url):
    data = open_storage(redis_url=redis_url).settings
    with pytest.raises(InputError, match="give --redis-url"):
        open_storage()
    with pytest.raises(InputError, match="give --redis-url"):
        stored_ids(type(data)(data=data.data))


def test_a_copy_of_a_newer_format_is_refused(embedded, open_storage):
    embedded.settings.definitions_copy.write_text('{"format": 99, "experiments": [{"new": 1}]}')
    with pytest.raises(InputError, match="newer format"):
        open_storage()


def test_no_replica_archive_or_backup_brings_a_deleted_draft_back(
    open_storage, redis_url, tmp_path
):
    storage = open_storage(redis_url=redis_url)
    define(storage, "draft")
    archive_of(storage).store_definitions(storage.definitions.entries.values())
    cut_off = open_storage("other", redis_url=redis_url)
    storage.definitions.update(lambda known: lifecycle.delete(known["draft"], NOON))
    placement = storage.definitions.update(
        lambda _: set_default(None, Placement(name="home"), NOON)
    )

    restarted = open_storage("other", redis_url=redis_url)
    assert "draft" in cut_off.definitions.current
    worker_of(storage).open_archive()
    back_up(storage.settings, tmp_path / "backup")
    for each in (cut_off, restarted, storage, open_storage("backup")):
        each.definitions.refresh()
        assert each.definitions.current == {}
        assert each.definitions.entries[placement.key] == placement
    # A batch of reports that was asked for before the deletion.
    assert work_now(storage, ReportBatch({"draft": 1}, seconds=60)).failure is None
