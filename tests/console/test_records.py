"""The shared records behind the events page, on both logs."""

from datetime import UTC, datetime, timedelta

import pytest

from armwise_service.archive.erasure import forget
from armwise_service.archive.snapshot import snapshot
from armwise_service.log.base import LogUnavailableError
from armwise_service.log.latest import PER_TYPE, RecentEvent, read_latest, update_latest
from armwise_service.log.rejections import MAX_PERIODS, MAX_REASONS, Rejections, read_rejected
from tests.support.stored import NOON, archive_now, archive_of, batch, define


def users(storage):
    return {one.user for one in read_latest(storage.log)}


def test_a_flood_of_one_type_does_not_push_out_another(storage):
    storage.log.append(batch("bought", type="conversion", value=5, properties={"a": "x" * 3000}))
    archive_now(storage)
    storage.log.append(batch(*range(50), 49))
    archive_now(storage)
    *visits, bought = read_latest(storage.log)
    assert [one.id for one in visits[:3]] == ["49", "48", "47"]
    assert len(visits) <= PER_TYPE
    assert (bought.id, bought.fields["value"]) == ("bought", "5.0")
    assert len(bought.fields["properties"]) < 100


def test_events_leave_the_record_after_a_day(embedded):
    now = datetime.now(UTC)
    seen = [
        RecentEvent("visit", str(hours), str(hours), now - timedelta(hours=hours))
        for hours in (1, 25)
    ]
    update_latest(embedded.log, seen, lambda _: set())
    assert b'"25"' not in embedded.log.get("meta", "latest-events")
    assert users(embedded) == {"1"}


def test_a_forgotten_user_leaves_the_records_and_stays_out(storage):
    storage.log.append(batch(1, user="ann") + batch(2, user="bob") + batch(3, user="cookie-7"))
    storage.log.append(batch(4, type="identify", user="ann", alias="cookie-7"))
    archive_now(storage)
    storage.rejections.note_events([("visit", "unknown field `cookie-7`"), ("click", "bad")], NOON)
    storage.rejections.flush()
    assert users(storage) == {"ann", "bob", "cookie-7"}

    forget(storage, archive_of(storage), "ann")
    assert users(storage) == {"bob"}
    assert [one.error for one in read_rejected(storage.log).reasons] == ["bad"]
    storage.log.append(batch(5, user="ann") + batch(6, type="identify", user="cy", alias="ann"))
    archive_now(storage)
    assert users(storage) == {"bob"}


def test_a_writer_that_a_forget_overtakes_does_not_bring_the_user_back(embedded):
    forgotten = set()

    def overtaken(ids):
        known = ids & forgotten
        if not forgotten:
            forgotten.add("ann")
            update_latest(embedded.log, [], forgotten.intersection)
        return known

    update_latest(embedded.log, [RecentEvent("visit", "ann", "1", datetime.now(UTC))], overtaken)
    assert users(embedded) == set()


def test_rejections_of_several_processes_add_up(storage):
    for minutes in (2, 1):
        process = Rejections(storage.log)
        process.note_events([("click", "no item")] * 3, NOON + timedelta(minutes=minutes))
        process.note_body("not JSON", NOON)
        process.flush()
    record = read_rejected(storage.log)
    assert [(one.type, one.count) for one in record.reasons] == [("click", 6), (None, 2)]
    assert record.reasons[0].last == NOON + timedelta(minutes=2)
    assert record.periods == {NOON.replace(hour=0): 6}


def test_the_record_of_rejections_is_bounded(embedded):
    for day in range(MAX_PERIODS + 5):
        embedded.rejections.note_events([("click", f"fault {day}")], NOON + timedelta(day))
    embedded.rejections.flush()
    record = read_rejected(embedded.log)
    assert (len(record.reasons), len(record.periods)) == (MAX_REASONS, MAX_PERIODS)
    assert record.reasons[0].error == f"fault {MAX_PERIODS + 4}"


def test_rejections_wait_out_an_outage(embedded, monkeypatch):
    def down(*_):
        raise LogUnavailableError("down")

    embedded.rejections.note_events([("click", "no item")], NOON)
    with monkeypatch.context() as patched:
        patched.setattr(embedded.log, "swap", down)
        with pytest.raises(LogUnavailableError):
            embedded.rejections.flush()
    embedded.rejections.flush()
    assert read_rejected(embedded.log).periods == {NOON.replace(hour=0): 1}


def test_a_report_gets_the_rejections_from_its_start_to_its_stop(storage):
    run = define(storage, start=NOON + timedelta(1), stop=NOON + timedelta(2))
    draft = define(storage, "draft")
    second = timedelta(seconds=1)
    moments = [run.start - second, run.start, run.stop - second, run.stop]
    for place, moment in enumerate(moments):
        storage.rejections.note_events([("click", "no item")] * 2**place, moment, [run, draft])
    storage.rejections.flush()
    with snapshot(storage.settings) as taken:
        assert taken.rejected_during(run, taken.at) == 2 + 4
        assert taken.rejected_during(run, run.start + second) == 2
        assert taken.rejected_during(draft, taken.at) is None
