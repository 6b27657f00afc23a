"""A past log, as planning, export and backtests read it."""

import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from armwise.errors import InputError
from armwise.model.columns import EVENT_SCHEMA
from armwise.model.plan import Plan
from armwise.queries.extracts import clean_events, explored_slates, per_user
from armwise.queries.source import EventLog, spans_needed
from armwise.reporting.api import experiment_of
from tests.support.logs import (
    KEY,
    at,
    click,
    event,
    experiment,
    exposure,
    from_table,
    identify,
    impression,
    log_of,
    purchase,
    table_of,
)

EVENTS = [
    event("visit", "cookie", 0),
    identify("ann", "cookie", 1),
    purchase("ann", 1, 10, id="1"),
    purchase("ann", 1, 10, id="1"),
    exposure("cookie", "b", 2),
    purchase("ann", 8, 5, id="2"),
    event("visit", "bob", 9),
]


def test_a_user_enters_at_their_first_event_or_at_the_exposure_asked_for():
    def rows(**options):
        plan = Plan(segments=["country"])  # which planning has no use for
        return per_user(log_of(EVENTS), plan, ["revenue"], **options)["revenue"].to_pylist()

    assert rows() == [{"entered": at(0), "numerator": 10, "denominator": 1, "covariate": 0}]
    [row] = rows(experiment=KEY)
    assert (row["entered"], row["numerator"], row["covariate"]) == (at(2), 5, 10)


def test_a_quantile_has_no_value_per_user():
    with pytest.raises(InputError, match="latency_p95 has no value per user"):
        per_user(log_of(EVENTS), Plan(), ["latency_p95"])


@pytest.mark.parametrize(("joined", "visitor"), [(True, "ann"), (False, "cookie")])
def test_clean_events_are_each_there_once(joined, visitor):
    batches = list(clean_events(log_of(EVENTS), join_identities=joined))
    assert all(batch.schema == EVENT_SCHEMA for batch in batches)
    events = [e for batch in batches for e in from_table(batch)]
    assert len(events) == len(EVENTS) - 1
    assert min(events, key=lambda e: e.time).user == visitor


def test_explored_slates_carry_the_clicks_that_ctr_counts():
    drawn = {"candidates": list("pqrs"), "propensities": [0.25, 0.25]}
    events = [
        *(exposure("ann", "b"), impression("ann", 1, "r1", "pq", **drawn), click("ann", 1.5, "q")),
        *(impression("ann", 2, "r2", "pq"), click("ann", 2.5, "p")),
    ]
    [slate] = explored_slates(log_of(events), experiment_of(experiment()), at(9)).to_pylist()
    shown = {"user": "ann", "arm": "b", "request": "r1", "time": at(1), "items": ["p", "q"]}
    assert slate == shown | drawn | {"clicked": ["q"]}


def test_files_are_read_through_any_filesystem_and_one_that_is_gone_is_named(tmp_path):
    pq.write_table(table_of(EVENTS), tmp_path / "events.parquet")
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    log = EventLog(files={"visit": ["events.parquet"]}, filesystem=remote)
    assert sum(map(len, clean_events(log))) == 2
    with pytest.raises(FileNotFoundError, match="gone"):
        list(clean_events(EventLog(files={"visit": [tmp_path / "gone.parquet"]})))


def test_a_report_needs_old_days_only_of_identities_and_ratings():
    spans = spans_needed(experiment_of(experiment(stop=at(10))), at(50))
    for day, kinds in [(-20, {"identify", "rating"}), (40, {"identify", "refund"})]:
        assert {kind for kind, span in spans.items() if at(day).date() in span} == kinds
    assert all(at(-14).date() in span and at(10).date() in span for span in spans.values())
