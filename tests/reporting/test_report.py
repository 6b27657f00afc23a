"""A whole report on a shop with a known winner."""

import gc
import json
import tempfile
from datetime import datetime

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest
import tea_tasting
from scipy import stats

from armwise.errors import InputError
from armwise.reporting.api import report
from tests.reporting.shop import shop
from tests.support.logs import at, experiment, exposure, means, purchase, report_of

EVENTS = shop()
PLAN = {
    "guardrails": {"latency_ms": 10, "latency_p95": 10},
    "segments": ["device"],
    "expected_lift": 0.75,
}


@pytest.fixture(scope="module")
def made():
    return report_of(EVENTS, day=23, plan=PLAN)


@pytest.fixture(scope="module")
def users():
    """One row per user, by pandas."""
    events = pd.DataFrame(EVENTS)
    table = events[events.type == "exposure"].set_index("user")[["arm", "time", "attributes"]]
    age = events.time - events.user.map(table.time)
    during = age >= pd.Timedelta(0)

    def count(kind, when):
        return events[(events.type == kind) & when].groupby("user").size()

    return table.assign(
        shown=3 * count("impression", during),
        clicks=count("click", during),
        clicks_before=count("click", ~during),
        bought=count("conversion", during),
        bought_early=count("conversion", during & (age < pd.Timedelta(days=3.5))),
        bought_by_last_week=count("conversion", during & (events.time < at(16))),
        device=table.attributes.map(lambda attributes: attributes["device"] or "(none)"),
    ).fillna(0)


def gap(users, column):
    by_arm = users.groupby("arm")[column].mean()
    return by_arm["b"] - by_arm["a"]


def tea(users, metric):
    table = users[["arm", "shown", "clicks", "clicks_before"]]
    return tea_tasting.Experiment({"it": metric}, variant="arm").analyze(table)["it"]


def test_tea_tasting_agrees_on_ctr(made, users):
    theirs = tea(users, tea_tasting.RatioOfMeans("clicks", "shown"))
    ours = made.metrics["ctr"].effects["b"]
    assert means(made, "ctr") == pytest.approx([theirs.control, theirs.treatment])
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.diff_ci == pytest.approx((theirs.effect_size_ci_lower, theirs.effect_size_ci_upper))
    assert ours.lift_ci == pytest.approx(
        (theirs.rel_effect_size_ci_lower, theirs.rel_effect_size_ci_upper)
    )


def test_cuped_adjusts_a_metric_of_slates_by_all_earlier_clicks(made, users):
    theirs = tea(users, tea_tasting.RatioOfMeans("clicks", "shown", "clicks_before"))
    ours = made.metrics["ctr"].effects["b"].cuped
    assert ours.diff_ci == pytest.approx((theirs.effect_size_ci_lower, theirs.effect_size_ci_upper))


def test_the_better_arm_ships_and_no_check_fails(made):
    assert (made.decision.verdict, made.decision.arm) == ("ship", "b")
    assert [guardrail.status for guardrail in made.decision.guardrails] == ["holds", "holds"]
    assert {name: check.ok for name, check in made.checks.items() if not check.ok} == {}


def test_a_metric_with_no_events_is_left_out_with_what_to_send(made):
    assert "satisfaction" not in made.metrics
    assert made.left_out["satisfaction"] == "Send `survey` events."


def test_segments_split_the_users_and_are_corrected_for_their_number(made, users):
    assert [segment.value for segment in made.segments] == ["desk", "phone", "(none)"]
    for segment in made.segments:
        own = users[users.device == segment.value]
        assert segment.users == len(own)
        assert segment.effects["b"].diff == pytest.approx(gap(own, "bought"))
    best = min((segment.effects["b"] for segment in made.segments), key=lambda effect: effect.p)
    assert best.p_adjusted == pytest.approx(3 * best.p)


def test_the_effect_over_time_ends_at_the_table(made, users):
    for point in made.over_time:
        entered = users[users.time < point.at]
        assert point.users == len(entered)
        assert point.effects["b"].diff == pytest.approx(gap(entered, "bought"))
    assert (
        made.over_time[-1].effects["b"].diff_ci == made.metrics["conversion"].effects["b"].diff_ci
    )


def test_last_week_is_the_report_as_it_stood(made, users):
    then = report_of(EVENTS, day=16, plan=PLAN)
    assert made.last_week.verdict == then.decision.verdict
    assert made.last_week.effects["b"].diff == pytest.approx(gap(users, "bought_by_last_week"))
    assert made.last_week.effects["b"].diff_ci == then.metrics["conversion"].effects["b"].diff_ci


def test_statistical_and_systematic_error_stand_apart(made, users):
    found = made.uncertainty["b"]
    errors = [stats.sem(users[users.arm == arm].bought) for arm in "ab"]
    assert found.statistical == pytest.approx(np.hypot(*errors))
    varied = {variation.choice: variation.estimate for variation in found.variations}
    assert varied["half the window"].diff == pytest.approx(gap(users, "bought_early"))
    later = varied["without users who entered in the first week"]
    assert later.diff == pytest.approx(gap(users[users.time >= at(7)], "bought"))
    lift = made.metrics["conversion"].effects["b"].lift
    furthest = max(abs(estimate.lift - lift) for estimate in varied.values())
    assert found.systematic == pytest.approx(furthest * means(made, "conversion")[0])
    assert found.expected.central_95[0] < lift < found.expected.central_95[1]


def test_looks_are_daily_until_the_planned_users_are_mature():
    made = report_of(shop(300, buys=(0, 0)), day=30, plan={"users": 300})
    assert [look.at for look in made.decision.looks] == [at(day) for day in range(16, 24)]
    assert (made.decision.verdict, made.decision.looks[-1].users) == ("inconclusive", 300)


def test_an_empty_arm_makes_the_verdict_invalid():
    made = report_of([exposure(f"u{n}", "a") for n in range(5000)], day=1)
    assert (made.checks["sample_ratio"].ok, made.decision.verdict) == (False, "invalid")


def test_no_buyers_in_the_control_gives_a_difference_and_no_lift():
    events = [exposure(f"u{n}", "ab"[n % 2]) for n in range(2000)]
    events += [purchase(f"u{n}", 1) for n in range(1, 100, 2)]
    effect = report_of(events, day=2).metrics["conversion"].effects["b"]
    assert (effect.diff, effect.lift) == (0.05, None)
    assert 0 < effect.p < 1e-10
    assert effect.reason


def test_an_empty_log_gives_a_report():
    made = report_of([], plan={"guardrails": {"latency_p95": 5, "revenue_capped": 0.1}})
    assert (made.decision.verdict, means(made, "conversion")) == ("continue", [None, None])


def test_files_and_data_frames_give_one_report_and_leave_nothing_behind(tmp_path, monkeypatch):
    rows = [exposure("ann", "a"), exposure(7, "b"), purchase("7", 1, 12.5)]
    rows = [row | {"user": str(row["user"])} for row in rows]
    path = tmp_path / "events.jsonl"
    path.write_bytes(b"\n".join(map(msgspec.json.encode, rows)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    made = report(experiment(start=None), path, "2026-03-04")
    assert means(made, "revenue") == [0, 12.5]
    frames = [pd.DataFrame(rows[:2]), pl.DataFrame(rows[2:])]
    assert report(experiment(start=None), frames, at(2)).metrics == made.metrics
    gc.collect()
    assert list(tmp_path.iterdir()) == [path]


def test_an_unreadable_row_is_counted_and_named(tmp_path):
    path = tmp_path / "events.jsonl"
    rows = [exposure("ann", "a"), {"type": "visit", "time": 1}]
    path.write_text("\n".join(json.dumps(row, default=datetime.isoformat) for row in rows))
    check = report(experiment(), path, at(2)).checks["unreadable_rows"]
    assert (check.ok, check.count) == (False, 1)
    assert "line 2" in check.detail


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((experiment(), [], None), "`events` is empty"),
        ((experiment(), "x", "last week"), "`as_of` is 'last week'"),
        ((experiment(), "x", "2026-03-02T10:00"), "`as_of` has no UTC offset"),
        ((experiment(plann={}), "x", None), "plann"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        report(*arguments)
