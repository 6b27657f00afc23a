"""Which changes make a stopped experiment's report outdated."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from armwise_service.archive.compaction import compact
from armwise_service.archive.erasure import forget
from armwise_service.archive.snapshot import DataSnapshot
from armwise_service.log.batches import encode_batch
from armwise_service.settings import Settings
from armwise_service.storage import Storage
from armwise_service.worker.report_batch import carry_out
from armwise_service.worker.reporter import ReportBatch
from tests.support.stored import (
    NOON,
    archive_now,
    archive_of,
    batch,
    define,
    import_file,
    refresh_now,
    shoppers,
    work_now,
)

KEYS = ["feed", "other"]
ORDER = {"type": "conversion", "order": "o", "value": 5, "day": 1}
REFUND = {"type": "refund", "order": "o", "value": 1, "day": 40}


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    """A data folder with two stopped experiments, whose people differ, and their reports."""
    storage = Storage(Settings(data=tmp_path_factory.mktemp("stopped") / "data"))
    storage.prepare()
    for key in KEYS:
        define(storage, key, start=NOON, stop=NOON + timedelta(9), plan={"days": 1})
        storage.log.append(encode_batch(shoppers(20, (4, 9), key)))
        archive_now(storage)
    storage.log.append(batch(1, type="identify", user="account", alias="feed-a0", day=2))
    storage.log.append(batch(2, user="stranger", day=1) + batch(3, user="account", day=1))
    storage.log.append(batch(4, user="other-a0", **ORDER))
    storage.log.append(batch(5, user="feed-a0", **ORDER | {"order": "p"}))
    assert refresh_now(storage)
    storage.close()
    return storage.settings.data


@pytest.fixture
def shop(reported, tmp_path, open_storage):
    shutil.copytree(reported, tmp_path / "data")
    return open_storage()


def outdated(storage, work=work_now):
    asked = time.time()
    assert work(storage, ReportBatch(check=KEYS, asked=asked)).failure is None
    statuses = storage.report_statuses.all()
    assert all(one.outdated or one.current == asked for one in statuses.values())
    return [key for key in KEYS if statuses[key].outdated]


CHANGES = {
    "a late event of its user": (batch(9, user="feed-b3", day=3), ["feed"]),
    "a late event of a linked id": (batch(9, user="account", day=3), ["feed"]),
    "a refund after the stop": (batch(9, user="other-a0", **REFUND), ["other"]),
    "a sign-in after it": (batch(9, type="identify", user="x", alias="feed-b3", day=40), ["feed"]),
    "a late entrant": (batch(9, type="exposure", user="x", experiment="other", arm="a"), ["other"]),
    "its user's visit after the stop": (batch(9, user="feed-b3", day=40), []),
    "a stranger's late event": (batch(9, user="stranger", day=1), []),
    "a stranger's refund": (batch(9, user="stranger", **REFUND | {"order": "x"}), []),
    "a refund of a later order": (batch(9, user="other-a0", **REFUND | {"order": "x"}), []),
    "a sign-in again": (batch(9, type="identify", user="account", alias="feed-a0", day=40), []),
    "a corrected event": (batch(4, user="other-a0", goal="cart", **ORDER), ["other"]),
    "a stranger's sign-in": (batch(9, type="identify", user="x", alias="stranger", day=40), []),
}


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_only_events_of_its_own_people_in_its_own_days_count(shop, tmp_path, change, archived):
    def in_one_process(storage, asked):
        return carry_out(storage.settings, archive_of(storage), asked, tmp_path / "scratch")

    assert outdated(shop, in_one_process) == []
    events, expected = CHANGES[change]
    shop.log.append(events)
    if archived:
        archive_now(shop)
    assert outdated(shop, work_now if archived else in_one_process) == expected


def test_archiving_merging_repeats_and_erasing_a_stranger_change_nothing(shop):
    shop.log.append(encode_batch(shoppers(20, (4, 9))))
    archive_now(shop)
    assert compact(archive_of(shop), 4e9)
    assert forget(shop, archive_of(shop), "stranger").events == 1
    assert outdated(shop) == []


def test_an_erasure_or_import_of_its_people_counts_until_it_is_redone(shop, tmp_path):
    forget(shop, archive_of(shop), "other-b3")
    assert outdated(shop) == ["other"]
    (tmp_path / "more.jsonl").write_bytes(batch(9, user="account", day=-3))
    import_file(shop, archive_of(shop), tmp_path / "more.jsonl")
    assert outdated(shop) == KEYS
    assert refresh_now(shop)
    assert outdated(shop) == []


def test_a_damaged_file_outdates_only_the_experiments_that_read_it(shop):
    define(shop, "later", start=NOON + timedelta(60), stop=NOON + timedelta(69), plan={"days": 1})
    shop.log.append(batch(9, user="stranger", day=61))
    archive_now(shop)
    assert refresh_now(shop)
    shop.log.append(batch(10, user="stranger", day=61) + batch(11, user="feed-b3", day=3))
    archive_now(shop)
    for path in shop.settings.data.rglob(f"type=visit/*{NOON.date() + timedelta(61)}/*"):
        path.write_bytes(b"cut")
    assert work_now(shop, ReportBatch(check=[*KEYS, "later"])).failure is None
    statuses = shop.report_statuses.all()
    assert {key for key in statuses if statuses[key].outdated} == {"feed", "later"}
    refresh_now(shop)
    assert "type=visit" in shop.report_statuses.of("later").failure.message


def test_a_refund_that_is_dated_ahead_counts_once_its_time_has_come(shop):
    soon = datetime.now(UTC) + timedelta(hours=1)
    shop.log.append(batch(9, user="feed-a0", **REFUND | {"order": "p", "time": soon}))
    archive_now(shop)
    assert outdated(shop) == []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("armwise_service.worker.fingerprints.micros", lambda _: 2**60)
        assert outdated(shop) == ["feed"]


def test_a_worker_that_knows_the_people_reads_only_the_partitions_that_changed(
    shop, tmp_path, monkeypatch
):
    def partitions_read():
        read.clear()
        carry_out(shop.settings, archive_of(shop), ReportBatch(check=KEYS), tmp_path / "scratch")
        return [(file.partition.type, file.partition.day) for file in read]

    read, local = [], DataSnapshot.local
    monkeypatch.setattr(DataSnapshot, "local", lambda at, f: read.append(f) or local(at, f))
    archive_now(shop)
    partitions_read()
    shop.log.append(batch(9, user="stranger", day=4))
    archive_now(shop)
    assert partitions_read() == [("visit", NOON.date() + timedelta(4))]
    assert partitions_read() == []
