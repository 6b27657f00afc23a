from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from armwise.model.events import Event
from armwise_service.experiments import lifecycle
from armwise_service.log.batches import encode_batch
from armwise_service.worker.dropper import Dropper
from tests.render import courses
from tests.support.logs import moved
from tests.support.stored import define, refresh_now

RATES = {"a": 0.3, "b": 0.34, "c": 0.28, "d": 0.05}


def reported(storage, **fields):
    start = datetime.now(UTC) - timedelta(days=17)
    rows = enumerate(moved(courses.shop(RATES, 3400, 17), "feed", start))
    storage.log.append(encode_batch(msgspec.convert(r | {"id": n}, Event) for n, r in rows))
    define(storage, start=start, arms=[{"name": name} for name in RATES], **fields)
    assert refresh_now(storage)


def drops(storage):
    Dropper(storage).tick()
    return {drop.arm: drop.cause for drop in storage.definitions.current["feed"].drops}


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({}, {}),
        ({"on_harm": "drop"}, {"d": "harm"}),
        ({"plan": {"drop_losers": True, "blind": True}}, {"c": "loser", "d": "loser"}),
        ({"on_harm": "drop", "plan": {"drop_losers": True}}, {"c": "loser", "d": "harm"}),
    ],
)
def test_the_worker_drops_what_the_definition_asks_for_and_only_once(embedded, fields, wanted):
    reported(embedded, **fields)
    assert drops(embedded) == wanted
    assert refresh_now(embedded)
    assert drops(embedded) == wanted
    report = embedded.reports.latest("feed")
    assert (set(report.dropped), report.decision.verdict) == (set(wanted), "continue")


def test_the_losers_stay_if_the_leader_was_dropped_since_the_look(embedded):
    reported(embedded, plan={"drop_losers": True})
    embedded.definitions.update(lambda known: lifecycle.drop(known["feed"], datetime.now(UTC), "b"))
    assert drops(embedded) == {"b": "request"}
