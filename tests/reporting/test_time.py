"""A report neither runs ahead of the present nor rewrites its past looks."""

from datetime import UTC, datetime, timedelta

import pytest

from armwise.reporting.api import experiment_of, report
from tests.support.logs import (
    START,
    at,
    event,
    experiment,
    exposure,
    identify,
    log_of,
    means,
    purchase,
    report_of,
)

# Two enter each day, so the looks of days 16 to 19 have 2, 4, 6 and 8 users more than these.
EARLY = [exposure(f"{arm} early", arm) for arm in "ab"]
DAILY = [*EARLY, *(exposure(f"{arm}{day}", arm, 6.5 + day) for day in range(4) for arm in "ab")]
CREATED = {"at": at(-1), "action": "create", "revision": 1}


def looked_at(made):
    return [look.users - len(EARLY) for look in made.decision.looks]


def edit(day, before, after, **fields):
    fields["overrides"] = (dict.fromkeys(before, "b"), dict.fromkeys(after, "b"))
    return {"at": at(day), "action": "update", "revision": 2, "fields": fields}


def test_a_future_as_of_gives_no_verdict_and_lifts_no_blindness():
    now = datetime.now(UTC)
    yesterday = (now - START).days - 1
    events = [exposure(f"{arm}{n}", arm, yesterday) for n in range(100) for arm in "ab"]
    events += [purchase(f"b{n}", yesterday, 5) for n in range(90)]
    planned = experiment(plan={"blind": True}, unblinded=now + timedelta(days=5))
    made = report(planned, log_of(events), now + timedelta(days=30))
    assert (made.decision.verdict, made.decision.looks, made.blind) == ("continue", [], True)
    assert now <= made.as_of <= datetime.now(UTC)
    assert made.open_windows == 200
    assert "as of now" in made.checks["future_as_of"].detail


@pytest.mark.parametrize(
    ("history", "forced", "looks"),
    [
        ([], ["a0"], [1, 3, 5, 7]),
        ([edit(6, [], ["a0"])], ["a0"], [1, 3, 5, 7]),
        ([edit(6, [], ["account"])], ["account"], [1, 3, 5, 7]),
        ([edit(7, [], ["a0", "account"])], ["a0", "account"], [2, 4, 6, 8]),
        ([edit(7, [], ["a0", "a1", "a2"]), edit(8, ["a0", "a1", "a2"], [])], [], [2, 3, 5, 7]),
        ([edit(20, ["a0"], [])], [], [1, 3, 5, 7]),
        ([edit(20, [], ["a0"], start=(None, "backdated"))], ["a0"], [1, 3, 5, 7]),
    ],
    ids=["always", "added", "by account", "after entry", "for a while", "removed", "backdated"],
)
def test_overrides_keep_out_only_those_who_had_not_entered(history, forced, looks):
    events = [*DAILY, identify("account", "b0", 1)]
    overrides = dict.fromkeys(forced, "b")
    made = report_of(events, day=19, overrides=overrides, history=[CREATED, *history])
    assert looked_at(made) == looks


def test_with_no_history_an_exposure_that_the_service_logged_shows_that_its_user_entered():
    defined = experiment_of(experiment(overrides={"ann": "b", "qa": "b"}))
    events = [exposure("ann", "a", checksum=defined.checksum), exposure("qa", "b")]
    assert [arm.users for arm in report(defined, log_of(events), at(1)).arms.values()] == [1, 0]


def test_an_old_log_says_where_it_ends_and_has_no_year_of_empty_weeks():
    late = exposure("late", "a", 1, received=20.5)
    made = report_of([*DAILY, late, event("visit", "a0", 10)], day=200)
    assert looked_at(made) == [2, 4, 6, 8, 8] + [9] * 17
    assert [point.first_day for point in made.retention_curve] == [1, 7, 14, 21, 28]
    assert "2026-03-12" in made.checks["log_ends"].detail
    assert "`conversion`" in made.checks["judged_metrics"].detail


def test_days_before_the_first_entrant_are_no_days_of_entrants():
    events = [exposure(f"{arm}{day}", arm, 3.5 + day) for day in range(9) for arm in "ab"]
    assert report_of(events, day=19).decision.looks[0].at == at(19)


@pytest.mark.parametrize(("stop", "is_now"), [(None, False), (20, False), (10, True)])
def test_with_no_moment_a_report_is_as_of_the_last_event_unless_that_is_at_the_stop(stop, is_now):
    made = report(experiment(stop=stop and at(stop)), log_of(DAILY))
    expected = datetime.now(UTC) if is_now else at(9.5)
    assert abs(made.as_of - expected) < timedelta(minutes=5)


def test_a_look_is_replayed_with_the_rates_of_its_day():
    events = [exposure(f"u{n}", "ab"[n % 2], n % 7) for n in range(200)]
    events += [purchase(f"u{n}", 6.5, 5 + n % 9, currency="EUR") for n in range(200)]
    events.append(purchase("u1", 6.5, 9, currency="USD"))
    plan = {"primary": "revenue"}
    rated = plan | {"rates": {"USD": 2}}
    edited = {"at": at(17.5), "action": "update", "revision": 2, "fields": {"plan": (plan, rated)}}
    without, always = (report_of(events, 18, plan=p).decision.looks for p in (plan, rated))
    made = report_of(events, 18, plan=rated, history=[CREATED, edited])
    assert made.decision.looks == [*without[:2], always[2]] != always


def test_an_empty_file_is_a_log_in_which_nothing_happened(tmp_path):
    (tmp_path / "quiet.jsonl").touch()
    made = report(experiment(), tmp_path / "quiet.jsonl", at(2))
    assert [arm.users for arm in made.arms.values()] == [0, 0]
    assert "quiet.jsonl is empty" in made.checks["unreadable_rows"].detail


@pytest.mark.parametrize(
    ("fields", "received", "verdict", "named"),
    [
        ({"plan": {"primary": "revenue"}}, 8, "continue", True),
        ({"plan": {"guardrails": {"revenue": 0.1}, "blind": True}}, 8, "continue", True),
        ({"plan": {"primary": "revenue", "users": 8}}, 8, "inconclusive", True),
        ({"plan": {"primary": "revenue", "users": 8}}, 20, "inconclusive", False),
        ({}, 8, "continue", False),
    ],
    ids=["primary", "guardrail", "at the last look", "after the last look", "not judged"],
)
def test_the_verdict_names_a_second_currency_that_is_in_its_way(fields, received, verdict, named):
    events = [*DAILY, purchase("a0", 7, 5, currency="EUR")]
    events.append(purchase("b0", 7, 5, currency="USD", received=received))
    decision = report_of(events, day=21, **fields).decision
    assert decision.verdict == verdict
    assert ("there is no rate for `USD`" in decision.why) == named


def test_a_test_that_is_paused_on_its_first_day_has_a_report():
    events = [exposure("ann", "a", 0.1), exposure("bob", "b", 0.1), purchase("ann", 0.2)]
    made = report_of(events, 0.5, pauses=[{"start": at(0.3)}])
    assert (made.state, means(made, "conversion")) == ("paused", [1, 0])
