"""Metrics that the plan declares."""

import pytest

from armwise.errors import InputError
from armwise.reporting.api import experiment_of
from tests.support.logs import (
    KEY,
    click,
    event,
    experiment,
    exposure,
    impression,
    means,
    purchase,
    report_of,
)

ODD_TEXT = "it's {0} {{ 1 }} \\ ?; -- \0 $x é"


def visit(user, **properties):
    return event("visit", user, 1, properties=properties)


EVENTS = [
    *(exposure("ann", "a"), exposure("bob", "a"), exposure("cat", "b")),
    visit("ann", seconds=40, page="film", paid=True, player={"hd": 1}),
    visit("ann", seconds="20.5", page="series", paid=False),
    visit("ann", seconds="NaN", page=ODD_TEXT),
    visit("bob", seconds="long", **{"user's page": 7.0}),
    event("visit", "bob", 8, properties={"seconds": 1000}),
    *(purchase("ann", 1, 30, order="o"), event("refund", "ann", 9, order="o", value=4)),
    purchase("ann", 1, 7, goal="tip"),
    impression("ann", 1, "r", "pq", properties={"row": "top"}),
    click("ann", 1, "p", experiment=KEY, properties={"row": "top"}),
    click("ann", 1, "p", experiment="other", properties={"row": "top"}),
]
TOP = {"where": {"row": "top"}}
# Name -> (declaration, the first arm's value).
DECLARED = {
    "visits": ({"kind": "count"}, 4 / 2),
    "visitors": ({"kind": "share", "where": {"paid": True}}, 1 / 2),
    "seconds": ({"kind": "sum", "of": "properties.seconds"}, 60.5 / 2),
    "one_of": ({"kind": "count", "where": {"page": ["film", "series"]}}, 2 / 2),
    "in_range": ({"kind": "count", "where": {"seconds": {"min": 20.5, "max": 39}}}, 1 / 2),
    "both": ({"kind": "count", "where": {"player.hd": 1, "page": "film"}}, 1 / 2),
    "number": ({"kind": "count", "where": {"user's page": 7}}, 1 / 2),
    "odd_text": ({"kind": "count", "where": {"page": ODD_TEXT}}, 1 / 2),
    "spent": ({"kind": "sum", "event": "conversion", "of": "value"}, 26 / 2),
    "tips": ({"kind": "sum", "event": "conversion", "goal": "Tip", "of": "value"}, 7 / 2),
    "anywhere": ({"kind": "count", "event": "click", "all_lists": True} | TOP, 2 / 2),
    "rate": ({"kind": "ratio", "event": "click", "per": {"event": "impression"} | TOP} | TOP, 1),
}


@pytest.fixture(scope="module")
def made():
    metrics = {name: {"event": "visit"} | fields for name, (fields, _) in DECLARED.items()}
    metrics["unsent"] = {"kind": "count", "event": "visit", "where": {"Page": "film"}}
    return report_of(EVENTS, plan={"metrics": metrics, "primary": "seconds"})


@pytest.mark.parametrize("name", DECLARED)
def test_value(made, name):
    assert means(made, name)[0] == DECLARED[name][1]


def test_one_that_matches_no_event_is_left_out_and_not_shown_as_zero(made):
    assert made.left_out["unsent"] == "Send `visit` events with a matching `properties.Page`."


def test_a_rank_that_cannot_match_is_refused_or_named():
    def on_rank(rank):
        return {"kind": "count", "event": "click", "fields": {"rank": rank}}

    for rank in (1.5, [1, 1.5], {"min": 1.2, "max": 1.8}):
        with pytest.raises(InputError, match="never a fraction"):
            experiment_of(experiment(plan={"metrics": {"m": on_rank(rank)}}))
    events = [exposure("u", "a"), impression("u", 1, "r", ["x", "y"]), click("u", 1.001, "x")]
    ranks = {"far": {"min": 2.5}, "last": [2, 50], "top": {"max": 50}}
    made = report_of(events, plan={"metrics": {name: on_rank(r) for name, r in ranks.items()}})
    assert made.checks["filters"].detail == "No event matches the filter of `far` on `rank`."
    assert (means(made, "last")[0], means(made, "top")[0]) == (0, 1)
