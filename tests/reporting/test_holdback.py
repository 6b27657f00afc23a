"""A holdback's report."""

import numpy as np
import pytest
from scipy import stats

from armwise.stats import Moments, summarise
from armwise.verdict import Criterion, Rules, Snapshot
from armwise.verdict.evidence import primary_evidence
from tests.render.views import every_view, index_text
from tests.support.logs import at, click, exposure, impression, means, purchase, report_of

HOLDBACK = {"design": "holdback", "placements": ["home"], "arms": ("held", "others")}


def shop(users=600, weeks=5):
    """Everyone enters in the first fortnight, and orders weekly. A ship in week 3 adds a half."""
    rng, events = np.random.default_rng(0), []
    for number in range(users):
        user, arm, entry = f"u{number}", HOLDBACK["arms"][number % 2], 14 * number / users
        events.append(exposure(user, arm, entry))
        for day in np.arange(entry + 0.01, 7 * weeks, 7):
            value = rng.uniform(5, 15) * (1.5 if arm == "others" and day >= 21 else 1)
            events.append(purchase(user, day, value, currency="EUR"))
    return events


def spent(events, arm, start, end):
    """By each user who had entered by the end."""
    users = {e["user"]: 0 for e in events if e.get("arm") == arm and e["time"] < at(end)}
    for e in events:
        if e["type"] == "conversion" and e["user"] in users and at(start) <= e["time"] < at(end):
            users[e["user"]] += e["value"]
    return list(users.values())


@pytest.fixture(scope="module")
def made():
    return report_of(shop(), 35, plan={"primary": "revenue"}, **HOLDBACK)


def test_each_calendar_week_has_everyone_who_had_entered_and_equals_scipys_test(made):
    spans, events = [(0, 35), *((day, day + 7) for day in range(0, 35, 7))], shop()
    found = [made.holdback.total, *made.holdback.periods]
    assert [(one.start, one.end) for one in found] == [(at(a), at(b)) for a, b in spans]
    for period, span in zip(found, spans, strict=True):
        held, others = (spent(events, arm, *span) for arm in HOLDBACK["arms"])
        ends = stats.ttest_ind(others, held, equal_var=False).confidence_interval()
        assert period.users == len(held) + len(others)
        assert period.metrics["revenue"].effect.diff_ci == pytest.approx(ends)
        assert period.revenue_gained_ci == pytest.approx([end * len(others) for end in ends])
    lifts = [one.metrics["revenue"].effect.lift for one in found[1:]]
    assert lifts == pytest.approx([0, 0, 0, 0.5, 0.5], abs=0.1)


def test_it_has_no_window_no_end_and_no_false_check(made):
    assert means(made, "revenue")[0] == pytest.approx(np.mean(spent(shop(), "held", 0, 35)))
    late = report_of(shop(200, 30), 210, **HOLDBACK)
    for report in (made, late):
        decision = report.decision
        assert (decision.verdict, decision.looks, decision.outlook) == ("continue", [], None)
        assert [name for name, check in report.checks.items() if check.ok is False] == []
        assert report.open_windows == 0
    assert [one.start.day for one in late.holdback.periods] == [2, 1, 1, 1, 1, 1, 1]
    assert list(late.holdback.total.metrics) == ["conversion", "revenue"]


def test_every_view_leads_with_the_worth_and_promises_no_look(made):
    for view in every_view(made):
        assert "Holdback: what the later changes have been worth" in view
        assert "Revenue gained so far" in view
        assert "23 Mar to 29 Mar 2026" in view
        assert not any(words in view for words in ("No verdict yet", "next look", "No look"))
    assert "higher than for the users who are held back" in index_text(made)


def test_its_lists_are_those_of_its_placements_whichever_test_they_name():
    events = [exposure("h", "held"), exposure("o", "others")]
    for user, named in (("h", "feed"), ("o", "another-test")):
        for place in ("home", "cart"):
            events.append(impression(user, 40, place, "xy", experiment=named, placement=place))
            events.append(click(user, 40, "x", place, experiment=named))
    made = report_of(events, 50, **HOLDBACK)
    assert (means(made, "ctr"), means(made, "clicks")) == ([0.5, 0.5], [1, 1])


def test_the_interval_holds_on_a_small_held_side_with_skewed_revenue():
    rng, wrong = np.random.default_rng(0), []
    rules = Rules(control="held", treatments=("others",), weights={}, primary=Criterion("revenue"))
    for _ in range(1000):
        sides = {
            arm: Moments.from_arrays(rng.lognormal(3.6, 1, n) * (rng.random(n) < 0.05))
            for arm, n in (("held", 1000), ("others", 19_000))
        }
        found = primary_evidence(rules, Snapshot(at(0), {}, {"revenue": sides}), "others")
        wrong.append(
            [summarise(one, 0.05).diff_ci[0] > 0 for one in (found.despite_skew, found.found)]
        )
    ours, plain = np.mean(wrong, axis=0)
    assert ours <= 0.025 < 0.05 < plain
