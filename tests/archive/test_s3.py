import time
from datetime import timedelta

import pytest

from armwise.errors import InputError
from armwise.reporting.build import build_report
from armwise_service.archive.compaction import compact, sweep
from armwise_service.archive.erasure import forget
from armwise_service.archive.place import Place
from armwise_service.archive.retention import expire
from armwise_service.archive.snapshot import snapshot
from tests.support.s3 import KEY, SECRET, start_s3
from tests.support.stored import (
    NOON,
    archive_now,
    archive_of,
    batch,
    define,
    many_small_files,
    small_test,
    stored_ids,
)


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    with start_s3(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


def test_a_report_from_s3_equals_one_from_the_log(endpoint, open_storage):
    def report():
        with snapshot(storage.settings) as taken:
            return build_report(taken.experiments[0], taken.events, NOON + timedelta(2))

    storage = open_storage(archive="s3://armwise/report")
    define(storage, start=NOON)
    storage.log.append(small_test())
    from_log = report()
    archive_now(storage)
    assert storage.log.backlog().entries == 0
    assert report() == from_log
    assert from_log.metrics["conversion"].arms["b"].mean == 0.5
    assert not (storage.settings.data / "archive").exists()


def test_compacting_forgetting_and_expiring_work_on_s3(endpoint, open_storage):
    storage = open_storage(archive="s3://armwise/tended/")
    archive, later = many_small_files(storage, 2), time.time() + 4000
    storage.log.append(batch("bob's", user="bob") + batch("new", day=5))
    archive_now(storage)
    assert compact(archive, later) == 3
    assert forget(storage, archive, "bob").events == 1
    sweep(archive.place, later)
    assert (stored_ids(storage.settings), len(archive.place.names("events"))) == (
        ["0", "1", "new"],
        2,
    )
    expire(archive.place, [], [], 2, NOON + timedelta(5))
    assert stored_ids(storage.settings) == ["new"]


def test_the_url_may_hold_endpoint_and_keys_and_they_are_never_shown(endpoint, open_storage):
    options = f"endpoint_override={endpoint.removeprefix('http://')}&scheme=http&region=us-east-1"
    storage = open_storage(archive=f"s3://{KEY}:{SECRET}@armwise/keys?{options}")
    storage.log.append(batch(1))
    archive_now(storage)
    assert str(archive_of(storage).place) == "s3://armwise/keys"
    assert SECRET.encode() not in storage.log.get("meta", "archive")

    wrong = open_storage("other", archive=f"s3://{KEY}:{SECRET}x@armwise/keys?{options}")
    with pytest.raises(InputError, match=r"ACCESS_DENIED|SIGNATURE") as refused:
        stored_ids(wrong.settings)
    with pytest.raises(InputError, match="--archive must be") as mistyped:
        Place(f"s3://{KEY}:{SECRET}@armwise/keys?{options}&regoin=x")
    assert SECRET not in f"{refused.value} {mistyped.value}"


def test_another_kind_of_url_is_refused():
    with pytest.raises(InputError, match="a folder or s3://"):
        Place("ftp://127.0.0.1/archive")
