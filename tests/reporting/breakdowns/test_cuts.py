"""Each cut on a log that is small enough to work by hand."""

import msgspec
import pyarrow as pa
import pytest

import armwise
from armwise import InputError
from armwise.reporting.api import experiment_of
from armwise.reporting.build import assess
from armwise.reporting.question import Asked
from tests.support.logs import (
    HOUR,
    MINUTE,
    at,
    click,
    event,
    experiment,
    exposure,
    identify,
    impression,
    log_of,
    purchase,
)

ODD = "it's <b>{0}"
EVENTS = [
    exposure("ann", "a", 0, attributes={"device": "phone", "model": "pixel"}),
    event("visit", "ann", -3),
    exposure("ann", "x", -1, experiment="other"),
    exposure("ann", "y", 2, experiment="other"),
    impression("ann", 1, "r1", "pqr", placement="home", model="m1", latency_ms=10),
    impression("ann", 1, "r2", "pq", placement=ODD, model="m1", latency_ms=30),
    click("ann", 1, "p", "r1"),
    click("ann", 1, "p", "r1", id="again"),
    identify("ann@shop", "ann", 1.5),
    click("ann@shop", 2, "q", "r2"),
    purchase("ann@shop", 2, 10, lines=[{"item": "q", "price": 4, "category": "hats"}]),
    exposure("bob", "a", 8),
    event("visit", "bob", 8 - 5 * MINUTE),
    impression("bob", 9, "r3", "abcdefghijkl", placement="home", model="m1", latency_ms=20),
    click("bob", 9, "l"),
    exposure("cy", "b", 6.9, attributes={"device": "desk"}),
    impression("cy", 6.9 - HOUR, "r0", "p", placement="home", experiment="other"),
    exposure("cy", "y", 7, experiment="other"),
    impression("cy", 7, "r4", "pq", placement="home", model="m2", latency_ms=5),
    impression("cy", 7, "r5", "p", model="m2", latency_ms=7),
    click("cy", 7, "q", "r4"),
    impression("cy", 20, "late", "p", placement="home", model="m2"),
]


def broken_down(by, metrics=(), **fields):
    return armwise.report(experiment(**fields), log_of(EVENTS), at(30), by=by, metrics=metrics)


@pytest.fixture(scope="module")
def made():
    by = ["Placement", "position", "model", "week", "returning", "device", "experiment:other"]
    return broken_down([*by, "attributes.model"], ["ctr", "clicks", "revenue", "latency_p95"])


def values(made, by, metric):
    return {
        value: tuple(arm.mean for arm in part[metric].arms.values())
        for value, part in made.breakdowns[by].items()
    }


def test_a_metric_of_lists_counts_only_the_lists_of_each_part(made):
    assert values(made, "placement", "ctr") == {
        "home": (2 / 15, 1 / 2),
        ODD: (1 / 2, None),
        "(none)": (None, 0),
    }
    assert values(made, "placement", "clicks") == {
        "home": (1.5, 1),
        ODD: (0.5, 0),
        "(none)": (0, 0),
    }
    assert values(made, "placement", "latency_p95")["home"] == (19.5, 5)
    assert values(made, "model", "ctr") == {"m1": (3 / 17, None), "m2": (None, 1 / 3)}


def test_a_position_counts_the_lists_that_reach_it(made):
    found = values(made, "position", "ctr")
    assert list(found) == [*map(str, range(1, 11)), "11+"]
    assert [found[p] for p in ("1", "2", "3", "11+")] == [
        (1 / 3, 0),
        (1 / 3, 1),
        (0, None),
        (1 / 2, None),
    ]


def test_a_category_counts_its_items_wherever_they_were_shown_clicked_or_bought():
    catalogue = pa.table({"item": list("pla"), "category": ["shoes", "shoes", ODD]})
    asked = {"by": "category", "metrics": ["ctr", "clicks", "revenue", "conversion"]}
    made = armwise.report(experiment(), log_of(EVENTS), at(30), catalogue=catalogue, **asked)
    assert values(made, "category", "ctr") == {
        "hats": (1 / 2, 1),
        ODD: (0, None),
        "shoes": (2 / 3, 0),
        "(none)": (0, None),
    }
    assert values(made, "category", "clicks")["shoes"] == (1.5, 0)
    assert values(made, "category", "revenue")["hats"] == (2, 0)
    assert values(made, "category", "conversion")["hats"] == (0.5, 0)
    assert {result.role for result in made.breakdowns["category"]["hats"].values()} == {"describes"}
    with pytest.raises(InputError, match="import a catalogue"):
        armwise.report(experiment(), log_of(EVENTS[:8]), at(30), by="category")


def test_any_other_metric_is_of_the_users_who_were_shown_the_part(made):
    assert values(made, "placement", "revenue") == {
        "home": (5, 0),
        ODD: (10, None),
        "(none)": (None, 0),
    }


def test_users_are_cut_by_what_was_true_at_their_entry(made):
    assert values(made, "week", "revenue") == {"2026-03-02": (10, 0), "2026-03-09": (0, None)}
    assert values(made, "returning", "revenue") == {"new": (0, None), "returning": (10, 0)}
    assert values(made, "device", "revenue") == {
        "desk": (None, 0),
        "phone": (10, None),
        "(none)": (0, None),
    }
    assert list(made.breakdowns["attributes.model"]) == ["pixel", "(none)"]
    assert values(made, "experiment:other", "revenue") == {"x": (10, None), "y": (None, 0)}


def test_a_test_too_small_to_be_searched_can_still_be_asked_for():
    larger = [exposure(user, "x", 7, experiment=f"big{n}") for n in range(40) for user in "wxyz"]
    made = armwise.report(experiment(), log_of(EVENTS + larger), at(9), by="experiment:other")
    assert values(made, "experiment:other", "conversion") == {"x": (1, None), "y": (None, 0)}


def test_a_cut_that_the_arm_can_change_only_describes(made):
    describing = {
        (by, name)
        for by, parts in made.breakdowns.items()
        for part in parts.values()
        for name in ("ctr", "revenue")
        if part[name].role == "describes"
    }
    whole_cuts = {(by, name) for by in ("position", "model") for name in ("ctr", "revenue")}
    assert describing == whole_cuts | {("placement", "revenue")}


def test_a_report_has_the_usual_breakdowns_unasked():
    made = broken_down([], plan={"segments": ["model", "absent"]})
    assert {by: list(next(iter(parts.values()))) for by, parts in made.breakdowns.items()} == {
        "placement": ["ctr"],
        "attributes.model": ["conversion", "ctr"],
        "absent": ["conversion", "ctr"],
        "returning": ["conversion", "ctr"],
    }
    assert [one.attribute for one in made.segments] == ["model", "model", "absent"]


def test_a_blind_test_shows_no_arm_and_no_part_that_stands_for_one():
    made = broken_down(["placement", "model", "device"], "ctr", plan={"blind": True, "days": 90})
    assert made.blind
    parts = msgspec.to_builtins(made.breakdowns)
    results = {(by, value): part["ctr"] for by in parts for value, part in parts[by].items()}
    assert not any("arms" in one or "effects" in one for one in results.values())
    shown = {key: one["pooled"]["mean"] for key, one in results.items()}
    assert {key: mean for key, mean in shown.items() if mean is not None} == {
        ("placement", "home"): pytest.approx(3 / 17)
    }
    with pytest.raises(InputError, match="feed is blind"):
        armwise.users(experiment(plan={"blind": True, "days": 90}), log_of(EVENTS), at(30))


def test_a_blind_test_does_not_show_through_another():
    def ask(by, **fields):
        defined, asked = experiment_of(experiment(**fields)), Asked(by=[by])
        return assess(defined, log_of(EVENTS), at(30), asked=asked, blind_others={"other"})

    with pytest.raises(InputError, match="other is blind"):
        ask("experiment:other")
    assert ask("model").report.breakdowns
    with pytest.raises(InputError, match="other is blind"):
        ask("model", design="holdback", placements=["home"])


@pytest.mark.parametrize(
    ("by", "metrics", "said"),
    [
        ("placment", (), "did you mean `placement`"),
        ("a[0]'", (), "add it to `plan.segments`"),
        ("experiment:gone", (), "another experiment 'gone': the log has `other`"),
        ("week", "revenu", "did you mean `revenue`"),
        ("week", "rating", "Send `rating` events"),
        ("week", "gini", "of all of an arm's lists together"),
        ((), "ctr", "also give `by`"),
        (["week"] * 11, (), "at most 10"),
        ("a\nb", (), "printable"),
    ],
)
def test_a_question_with_no_answer_says_why(by, metrics, said):
    with pytest.raises(InputError, match=said):
        broken_down(by, metrics)
