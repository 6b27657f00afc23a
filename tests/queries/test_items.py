"""What kind of items each arm shows, with each value worked out by hand."""

from dataclasses import replace
from math import log2

import msgspec
import pyarrow as pa
import pytest

from armwise.files.catalogue import read_catalogue, updated
from armwise.queries import run
from armwise.queries.duck import DuckDB
from armwise.queries.events import open_events
from armwise.queries.observed import JudgedMetrics
from armwise.queries.scope import ReportScope, micros
from armwise.ranking.traits import EXAMPLE_CATEGORIES, EXAMPLE_PAST, TRAITS
from armwise.render.sections.items import section
from armwise.reporting.api import experiment_of, report
from armwise.verdict import Subset
from tests.incremental.world import World
from tests.support.logs import (
    at,
    click,
    event,
    experiment,
    exposure,
    impression,
    log_of,
    means,
    purchase,
    report_of,
    sizes,
)

PAST = [click(user, -3, item) for item, users in EXAMPLE_PAST.items() for user in users]
SHOP = [
    *(exposure("ann", "a"), exposure("bob", "b")),
    impression("ann", 1, "r1", ["boot", "clog"]),
    impression("ann", 2, "r2", ["boot", "cap"]),
    impression("bob", 1, "r3", ["boot", "hat"]),
    impression("bob", 2, "r4", ["new", "hat"]),
]


def catalogue(categories=EXAMPLE_CATEGORIES, **more):
    columns = {"item": list(categories), "category": list(categories.values())}
    return read_catalogue(pa.table(columns | more))


def imported(*steps):
    """A catalogue after each (day, categories) in turn."""
    stored = None
    for day, categories in steps:
        stored = updated(stored, catalogue(categories), micros(at(day)), replace=False).catalogue
    return stored


def with_items(events, items, **fields):
    return report(experiment(**fields), replace(log_of(events), catalogue=items), at(30))


def test_each_measure_gives_its_worked_example():
    events = list(PAST)
    for name, trait in TRAITS.items():
        events += [exposure(name, name), impression(name, 1, name, trait.example[0])]
    made = with_items(events, catalogue(), arms=tuple(TRAITS))
    found = {name: made.metrics[name].arms[name].mean for name in TRAITS}
    assert found == pytest.approx({name: trait.example[1] for name, trait in TRAITS.items()})


def test_lists_are_averaged_by_user_and_only_choices_before_the_start_count():
    events = [
        *(*PAST, *SHOP, exposure("amy", "a"), impression("amy", 1, "r5", ["bag"])),
        # A second click, one that is too early or too late, a dislike and another goal.
        *(click("A", -2, "boot"), click("F", -14.1, "hat"), click("bob", 1, "hat")),
        event("rating", "F", -1, item="hat", value=2),
        purchase("F", -1, 5, goal="cart", lines=[{"item": "hat"}]),
        impression("ann", 9, "after her window", ["new"]),
        impression("ann", 1, "elsewhere", ["new"], experiment="other"),
        # These two count.
        event("rating", "B", -1, item="cap", value=5),
        purchase("C", -1, 5, lines=[{"item": "cap"}]),
    ]
    made = with_items(events, catalogue())
    assert means(made, "popularity") == [((3 + 3.5) / 2 + 1) / 2, (2.5 + 0.5) / 2]
    assert means(made, "long_tail") == [(0.5 + 1) / 2, 0.75]
    assert means(made, "novelty")[1] == pytest.approx((log2(5 / 4) + 3 * log2(5)) / 4)
    assert (means(made, "diversity"), sizes(made, "diversity")) == ([0.5, 1], [1, 1])


def test_the_log_gives_categories_and_the_catalogue_comes_first():
    lines = [{"item": "boot", "category": "shoes"}, {"item": "clog", "category": "shoes"}]
    events = [
        *(*SHOP, purchase("A", -1, 5, lines=lines)),
        impression("A", -1, "r", ["x"], anchor={"item": "cap", "category": "hats"}),
        purchase("bob", 3, 5, lines=[{"item": "hat", "category": "hats"}]),
    ]
    # What bob bought in the test has a category for breakdowns, but not for diversity.
    assert means(report_of(events), "diversity") == [0.5, None]
    items = catalogue({"clog": "clogs"}, title=["Clog"])
    assert means(with_items(events, items), "diversity") == [1, None]
    scope = ReportScope.of(experiment_of(experiment()), at(30))
    with open_events(replace(log_of(events), catalogue=items)) as log, log.study(scope) as study:
        facts = log.engine.fetch(f"FROM {study.run['item_facts']} ORDER BY item").to_pydict()
    assert facts["item"] == ["boot", "cap", "clog", "hat"]
    assert facts["category"] == ["shoes", "hats", "clogs", "hats"]
    assert facts["title"] == [None, None, "Clog", None]


def test_a_log_with_no_past_says_what_is_needed():
    made = report_of([*SHOP, click("ann", 1, "boot")], plan={"guardrails": {"novelty": 0.05}})
    assert "armwise catalogue import" in made.left_out["diversity"]
    assert "14 days before the start" in made.left_out["long_tail"]
    assert "14 days before the start" in made.checks["judged_metrics"].advice
    assert sizes(made, "novelty") == [0, 0]


def test_a_judged_diversity_keeps_the_categories_of_the_start():
    items = imported(
        (-9, {"boot": "old", "clog": "shoes"}),
        (-1, {"boot": "shoes"}),
        (3, {"boot": "boots", "cap": "shoes"}),
        (4, {"cap": "hats"}),
    )
    assert means(with_items(SHOP, items), "diversity")[0] == 1
    judged = with_items(SHOP, items, plan={"guardrails": {"diversity": 0.1}})
    assert means(judged, "diversity")[0] == 0


def crowd(users):
    """The arm b sells more, and shows lists of one category to half of its users."""
    events = list(PAST)
    for n in range(users):
        user, arm, day = f"u{n}", "ab"[n % 2], n / users * 14
        items = ["boot", "clog"] if n % 4 == 1 or n % 20 == 0 else ["boot", "cap"]
        events += [exposure(user, arm, day), impression(user, day, user, items)]
        events += [purchase(user, day + 0.1, 5)] * (n // 2 % 10 < (6 if arm == "b" else 2))
    return events


def test_a_guardrail_on_diversity_stops_a_winner():
    plan = {"window_days": 1, "guardrails": {"diversity": 0.05}}
    decision = with_items(crowd(1200), catalogue(), plan=plan).decision
    assert decision.verdict == "keep_control"
    assert "diversity" in decision.why


def test_items_with_no_category_bound_a_lists_diversity():
    events = [
        *SHOP[:2],
        *(impression(u, 1, u, ["boot", "clog", "cap", "x", "y"]) for u in ("ann", "bob")),
    ]
    scope = ReportScope.of(experiment_of(experiment()), at(30))
    judged = JudgedMetrics.of([scope.plan.metric("diversity")], paired=False, has_slates=True)
    with (
        open_events(replace(log_of(events), catalogue=catalogue())) as log,
        log.study(scope) as study,
    ):
        now = study.tally([], judged).now
        # Of ten pairs, one is alike at best. With four shoes, six are.
        for favoured, ends in (("the control", [0.9, 0.4]), ("the other arms", [0.4, 0.9])):
            subset = Subset(uncategorised=favoured, without_events_of=((at(2), at(3)),))
            arms = now.measure(["diversity"], subset)["diversity"]
            assert [arm.value for arm in arms.values()] == pytest.approx(ends)


def test_diversity_does_not_hold_on_the_few_items_that_have_a_category():
    events = crowd(800)
    for row in events:
        if row["type"] == "impression":
            row["items"] = ["boot", "cap"] + ["x", "y", "z"] * (int(row["user"][1:]) % 2)
            row["items"] += ["clog"] * (int(row["user"][1:]) % 20 < 2)
    plan = {"days": 7, "window_days": 1, "guardrails": {"diversity": 0.1}}
    held = with_items(events, catalogue(), plan=plan)
    assert (held.decision.verdict, held.decision.looks[-1].held_back) == (
        "inconclusive",
        ["categories"],
    )
    assert held.checks["categories"].ok is False
    assert "100.0% in a, 41.2% in b" in held.checks["categories"].detail
    fuller = with_items(events, catalogue(EXAMPLE_CATEGORIES | {n: n for n in "xyz"}), plan=plan)
    assert (fuller.decision.verdict, fuller.checks["categories"].ok) == ("ship", True)


def test_a_large_test_is_sampled_unless_the_measure_is_judged(monkeypatch):
    monkeypatch.setitem(run._templates("duckdb").globals, "most_sampled", 100)
    made = report_of(crowd(400))
    assert made.recommended.measured_one_in == 4
    assert 70 < sum(sizes(made, "novelty")) < 130
    assert "one user in 4" in section(made).blocks[-1].text
    judged = report_of(crowd(400), plan={"guardrails": {"long_tail": 0.5}})
    assert (sizes(judged, "novelty"), judged.recommended.measured_one_in) == ([200, 200], 1)


def test_a_refresh_follows_the_catalogue_and_the_past(tmp_path, monkeypatch):
    world, items = World(tmp_path), catalogue()
    stored = world.stored
    world.stored = lambda: replace(stored(), catalogue=items)
    defined = experiment_of(experiment(plan={"window_days": 1, "guardrails": {"novelty": 0.5}}))
    seen = []

    def refresh(*, reads_all):
        with monkeypatch.context() as patch:
            if not reads_all:
                patch.setattr(DuckDB, "load", None)
            [found] = world.refresh([defined], at(20))
        assert found == world.from_scratch(defined, at(20))
        seen.append([found["metrics"][m]["arms"]["a"]["mean"] for m in ("diversity", "novelty")])
        return found

    world.write([*PAST, *SHOP[:2], impression("ann", 0.5, "r", ["boot", "clog"])])
    refresh(reads_all=True)
    world.recent.append(impression("ann", 0.6, "s", ["boot", "cap"]))
    items = catalogue(title=["Boot", "Clog", "Cap", "Hat"])
    assert refresh(reads_all=False)["recommended"]["arms"]["a"]["top"][0]["title"] == "Boot"
    items = catalogue(EXAMPLE_CATEGORIES | {"clog": "clogs"})
    refresh(reads_all=True)
    world.recent.append(click("late", -1, "clog", received=19))
    world.erase({"B"})
    refresh(reads_all=True)
    assert [diversity for diversity, _ in seen] == [0, 0.5, 1, 1]
    assert len({novelty for _, novelty in seen}) == 3


def test_each_arm_has_its_top_items_its_movers_and_its_overlap():
    events = [
        *(*SHOP, exposure("cat", "none"), exposure("dan", "idle")),
        impression("bob", 3, "beyond the control's two", ["bag"]),
    ]
    arms = ("a", "b", {"name": "none", "holdout": True}, "idle")
    made = with_items(events, catalogue({"hat": "hats"}, title=["<b>Hat</b>"]), arms=arms)
    assert list(made.recommended.arms) == ["a", "b"]
    a, b = made.recommended.arms.values()
    assert [(one.item, one.share) for one in a.top] == [
        ("boot", 0.5),
        ("cap", 0.25),
        ("clog", 0.25),
    ]
    assert (a.overlap, a.gained, b.distinct, b.overlap) == (None, [], 3, 0.25)
    hat = {"item": "hat", "title": "<b>Hat</b>", "share": 0.5, "control_share": 0}
    assert msgspec.to_builtins(b.top[0]) == hat
    assert [one.item for one in b.gained] == ["hat", "new"]
    assert [one.item for one in b.lost] == ["boot", "cap", "clog"]
    assert "overlap those of a by 25" in section(made).blocks[1].blocks[0].text


def test_arms_that_are_alike_overlap_as_much_as_chance_says():
    events = []
    for n in range(600):
        items = [f"item-{hash((n, place)) % 1500}" for place in range(5)]
        events += [exposure(f"u{n}", "ab"[n // 300]), impression(f"u{n}", 1, f"r{n}", items)]
    b = report_of(events).recommended.arms["b"]
    assert b.overlap < 0.6
    assert b.overlap == pytest.approx(b.overlap_by_chance, abs=0.05)


def test_nothing_is_compared_with_a_holdout_and_interleaving_shows_nothing():
    made = report_of(SHOP, arms=({"name": "a", "holdout": True}, "b"))
    [(name, b)] = made.recommended.arms.items()
    assert (name, b.overlap, b.gained, b.top[0].control_share) == ("b", None, [], None)
    assert section(made).blocks[0].blocks[1].titles == ["Shown most", "b"]
    mixed = [exposure("u", "a"), impression("u", 1, "r", "pq", teams=["a", "b"])]
    assert section(report_of(mixed, design="interleave")).blocks == []
