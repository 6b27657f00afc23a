"""Reports of tests whose arms were dropped, or whose traffic was lowered."""

import pytest

from tests.render import courses
from tests.render.views import csv_rows, every_view, index_text
from tests.support.logs import (
    at,
    click,
    exposure,
    impression,
    means,
    purchase,
    report_of,
)


def drop(arm, day, cause="request"):
    return {"arm": arm, "at": at(day), "cause": cause}


def failed(report):
    return [name for name, check in report.checks.items() if check.ok is False]


def shop_that_drops(rates, arm, day, users=4200):
    """Users who enter after the drop go to the other arms in turn. Earlier ones come back."""
    left = {name: rate for name, rate in rates.items() if name != arm}
    early = round(users * day / 28)
    events = list(courses.shop(rates, early, day))
    for row in courses.shop(left, users - early, 28 - day):
        moved = dict.fromkeys(("time", "received"), row["time"] + (at(day + 1e-6) - at(0)))
        events.append(row | moved | {k: f"late-{row[k]}" for k in ("user", "order") if k in row})
    entrants = [row["user"] for row in events if row.get("arm") == arm]
    return events + [exposure(user, next(iter(left)), day + 0.5) for user in entrants]


def test_those_who_entered_a_dropped_arm_count_only_there_and_up_to_the_drop():
    events = [
        *(exposure("kept", "a", 0), purchase("kept", 1, 5), purchase("kept", 3, 7)),
        *(exposure("moved", "c", 0), purchase("moved", 1, 10)),
        *(exposure("moved", "b", 2.5), purchase("moved", 3, 100)),
        *(exposure("mixed", "c", 0), exposure("mixed", "a", 1)),
        *(exposure("new", "b", 3), purchase("new", 4, 20)),
    ]
    made = report_of(events, 5, arms="abc", drops=[drop("c", 2)])
    assert [arm.users for arm in made.arms.values()] == [1, 1, 2]
    assert means(made, "revenue") == [12, 20, 5]
    assert (made.checks["two_arms"].count, made.open_windows) == (1, 2)
    assert made.metrics["revenue"].effects["c"].diff is None
    assert "dropped" in made.metrics["revenue"].effects["c"].reason
    before = report_of(events, 1.5, arms="abc", drops=[drop("c", 2)])
    assert before == report_of(events, 1.5, arms="abc")


def test_a_dropped_arm_is_set_beside_the_controls_users_and_events_up_to_the_drop():
    """The arms are equal. All buy on their third day, which the last entrants of c never had."""
    events = []
    for number in range(600):
        events += [exposure(f"u{number}", "abc"[number % 3], entry := number // 3 / 20)]
        events += [purchase(f"u{number}", entry + 2.001)]
    made = report_of(events, 20, arms="abc", drops=[drop("c", 10)])
    compared = made.dropped["c"].metrics["conversion"]
    assert means(made, "conversion") == [1, 1, 0.8]
    assert (compared.control, compared.effect.diff) == (compared.arm, 0)
    assert made.decision.harm == []


def test_a_drop_fails_no_check_and_the_others_go_on_to_a_verdict():
    events = shop_that_drops({"a": 0.3, "b": 0.4, "c": 0.05}, "c", 10)
    made = report_of(events, 38, arms="abc", drops=[drop("c", 10, "harm")])
    assert (made.decision.verdict, made.decision.arm, failed(made)) == ("ship", "b", [])
    assert [(alert.arm, alert.at < at(10)) for alert in made.decision.harm] == [("c", True)]
    assert list(made.decision.looks[-1].z) == ["b"]
    assert made.checks["two_arms"].count == 0
    assert report_of(events, 38, arms="abc").decision.verdict == "invalid"
    for view in every_view(made):
        assert "c was dropped on 12 Mar 2026, on a harm alert, with 500 users" in view
        assert "see the harm alert" not in view
    assert not csv_rows(made)["conversion", "c"]["lift"]


def test_a_verdict_to_ship_an_arm_is_withdrawn_by_its_drop():
    events = list(courses.shop({"a": 0.2, "b": 0.4, "c": 0.2}, 3000))
    before, after = (report_of(events, d, arms="abc", drops=[drop("b", 30)]) for d in (29, 31))
    assert (before.decision.arm, after.decision.arm) == ("b", None)
    assert (after.decision.verdict, after.decision.withdrawn) == ("invalid", at(30))
    assert all("that arm was dropped on 1 April" in view for view in every_view(after))


def test_the_sample_ratio_is_tested_in_each_period():
    """Too many enter b before the drop, and as many too few after it."""
    sizes = [("a", 1, 1000), ("b", 1, 1300), ("c", 1, 1000), ("a", 3, 1300), ("b", 3, 1000)]
    events = [exposure(f"{a}{day}-{n}", a, day) for a, day, users in sizes for n in range(users)]
    assert report_of(events, 5, arms="abc", drops=[drop("c", 2)]).decision.verdict == "invalid"


def test_an_app_that_goes_on_assigning_a_dropped_arm_is_noticed():
    events = list(courses.shop({"a": 0.3, "b": 0.3, "c": 0.3}, 900, 9))
    assert failed(report_of(events, 9, arms="abc", drops=[drop("c", 3)])) == ["dropped_arms"]


@pytest.mark.parametrize("blind", [False, True])
def test_with_every_treatment_dropped_the_test_ends_and_every_view_shows_it(blind):
    events = shop_that_drops({"a": 0.3, "b": 0.05}, "b", 10)
    made = report_of(events, 20, drops=[drop("b", 10)], plan={"blind": blind})
    assert (made.decision.verdict, made.decision.next_look, failed(made)) == (
        "inconclusive",
        None,
        [],
    )
    for view in (*every_view(made), index_text(made)):
        assert "Every treatment has been dropped (b)" in view


def test_a_blind_report_names_a_dropped_arm_and_shows_nothing_of_it():
    events = shop_that_drops({"a": 0.3, "b": 0.3, "c": 0.25}, "c", 10)
    made = report_of(events, 12, arms="abc", drops=[drop("c", 10)], plan={"blind": True})
    assert made.blind
    assert made.dropped["c"].metrics == {}
    assert all("c was dropped" in view for view in every_view(made))


def lowered(day, *traffic):
    """The history of a test whose traffic took these values, a week apart from a day on."""
    steps = zip((1, *traffic), traffic, strict=False)
    changes = [
        {"at": at(day + 7 * n), "action": "update", "revision": n + 2, "fields": {"traffic": step}}
        for n, step in enumerate(steps)
    ]
    return {
        "traffic": traffic[-1],
        "history": [{"at": at(0), "action": "create", "revision": 1}, *changes],
    }


def test_lowered_traffic_leaves_nobody_out_and_is_no_gap():
    """Everyone enters on the first two days and comes daily. From day 4 a tenth keep their arm."""
    events = []
    for number in range(1200):
        user, entry = f"u{number}", number / 400
        events.append(exposure(user, "ab"[number % 2], entry))
        for day in (entry + age for age in range(7)):
            ours = {} if day < 4 or number // 2 % 10 == 0 else {"experiment": None}
            events.append(impression(user, day, f"r{day}", "xy", **ours))
            events += [click(user, day, "x", f"r{day}")] * (number // 2 % 3 == 0)
    plan = {"primary": "clicks"}
    made = report_of(events, 14, plan=plan, **lowered(4, 0.1))
    assert ([arm.users for arm in made.arms.values()], failed(made)) == ([600, 600], [])
    assert made.checks["traffic_lowered"].count == 1
    assert "log_gap" in failed(report_of(events, 14, plan=plan))


def test_a_week_with_no_traffic_is_no_week_of_the_plan():
    events = list(courses.shop({"a": 0.3, "b": 0.3}, 400, 4))
    ends = [
        report_of(events, 12, **fields).decision.outlook.last_look
        for fields in ({}, lowered(4, 0, 1))
    ]
    assert ends == [at(37), at(44)]
