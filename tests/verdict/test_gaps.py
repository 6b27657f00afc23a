"""Which days are found to have lost events, in counts that are set by hand."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from armwise.model.experiment import Pause
from armwise.verdict import Calendar
from armwise.verdict.gaps import GapFinder
from armwise.verdict.observations import DailyCounts, EntryDay
from tests.verdict.cases import START, day, rules

DAYS, AGES = 35, 7
# The chance of a false alarm, split over five weeks.
BOUND = stats.norm.isf(0.0075 / 35 / 2)


def counts(each=6, cohorts=DAYS, arms=2):
    """By arm, day and age. Users enter at midnight, on each of the first days."""
    entered = np.subtract.outer(np.arange(DAYS), np.arange(AGES))
    return np.array([each * ((entered >= 0) & (entered < cohorts))] * arms, dtype=float)


def finder(events, cohorts=DAYS, kind="conversion", clustering=1, **settings):
    arms = ("old", "new", "third")[: len(events)]
    daily = DailyCounts(
        event_type=kind,
        ages=(0, AGES),
        first_day=START.date(),
        events=dict(zip(arms, events, strict=True)),
        clustering=clustering,
    )
    entry = [EntryDay(day(number).date(), 1000, 0) for number in range(cohorts)]
    return GapFinder(daily, entry, Calendar(rules(arms, **settings), day(DAYS + 2)))


def named(gaps):
    return [(g.arm, (g.first - START.date()).days, (g.last - START.date()).days) for g in gaps]


def test_a_run_is_found_just_when_statsmodels_mantel_haenszel_passes_both_bounds():
    outcomes = set()
    for each, kept in [(6, 0.6), (6, 0.61), (6, 0.62), (6, 0.63), (600, 0.79), (600, 0.81)]:
        events = counts(each) * np.linspace(1.5, 0.5, AGES)
        events[0, 10:14] *= kept
        inside = events[:, 10:14].sum(axis=1)
        table = StratifiedTable(np.array([inside, events.sum(axis=1) - inside]))
        z = table.test_null_odds().statistic ** 0.5
        passed = z > BOUND, 1 / table.oddsratio_pooled > 1.25
        assert named(finder(events).in_one_arm()) == [("old", 10, 13)] * all(passed)
        outcomes.add(passed)
    assert outcomes == {(True, True), (True, False), (False, True)}


def test_each_run_is_named_with_its_arm_and_direction():
    events = counts(30)
    events[1, 5:7] = 0
    events[0, 20] *= 4
    gaps = finder(events).in_one_arm()
    assert sorted(zip(named(gaps), (gap.surge for gap in gaps), strict=True)) == [
        (("new", 5, 6), False),
        (("old", 20, 20), True),
    ]


def test_among_three_arms_the_one_that_lost_events_is_named():
    events = counts(arms=3)
    events[2, 8:11] = 0
    assert named(finder(events).in_one_arm()) == [("third", 8, 10)]


def test_a_loss_that_outlasts_the_good_days_is_named():
    events = counts(30)
    events[0, 10:23] /= 4
    events[:, 23:] = 0
    (gap,) = finder(events).in_one_arm()
    assert (named([gap]), gap.other_side) == ([("old", 10, 22)], None)


def test_events_that_one_arm_doubles_from_some_day_on_put_both_sides_in_doubt():
    events = counts(30)
    events[1, 6:] *= 2
    (gap,) = finder(events).in_one_arm()
    assert (named([gap]), gap.other_side[0]) == ([("new", 0, 5)], day(6).date())


def test_busy_weekends_a_sale_and_an_effect_that_fades_with_age_are_no_gap():
    events = counts(500)
    events[:, 5::7] *= 3
    events[:, 17] *= 8
    events[1] *= np.linspace(3, 0.5, AGES)
    assert finder(events).in_one_arm() == finder(events).in_all_arms() == []


def test_repeat_buyers_widen_the_bound_for_a_long_run_but_not_for_one_day():
    one_day, ten_days = counts(), counts()
    one_day[0, 12] = 0
    ten_days[0, 10:20] *= 0.5
    assert named(finder(ten_days).in_one_arm()) == [("old", 10, 19)]
    assert finder(ten_days, clustering=4).in_one_arm() == []
    assert named(finder(one_day, clustering=4).in_one_arm()) == [("old", 12, 12)]


def test_events_that_come_in_bursts_rarely_raise_a_false_alarm():
    rng = np.random.default_rng(0)
    logs = [5.0 * rng.poisson(counts()) for _ in range(100)]
    assert sum(bool(finder(events, clustering=5).in_one_arm()) for events in logs) <= 4
    assert sum(bool(finder(events).in_one_arm()) for events in logs) > 90


def test_a_pause_in_which_the_arms_are_alike_is_no_gap():
    events = counts(100)
    events[1, :10] *= 2
    events[1, 13:] *= 2
    assert finder(events).in_one_arm()
    assert finder(events, pauses=(Pause(day(10), day(13)),)).in_one_arm() == []


@pytest.mark.parametrize(
    ("old", "new", "gaps"),
    [
        ((300, 150, 0, 80, 70, 60, 50), (300, 150, 100, 80, 70, 60, 50), [("old", 2, 2)]),
        ((50,) * 7, (900, 50, 50, 900, 50, 50, 50), []),
        ((300, 100, 50, 50, 50, 50, 50), (10, 300, 100, 50, 50, 50, 50), []),
        ((100,) * 7, (500, 200, 0, 0, 0, 0, 0), []),
        ((5, 5, 0, 5, 5, 5, 5), (5,) * 7, []),
    ],
    ids=["a lost day", "a reminder", "sent a day later", "bought sooner", "chance"],
)
def test_after_a_mailing_only_a_hole_between_good_days_is_a_gap(old, new, gaps):
    events = counts(1, cohorts=1) * np.array([old, new])[:, None]
    assert named(finder(events, cohorts=1).in_one_arm()) == gaps


@pytest.mark.parametrize(
    ("first", "last", "kept"), [(12, 12, 0), (10, 13, 0.1), (8, 34, 0.01), (3, 34, 0)]
)
def test_days_with_next_to_no_events_are_a_gap_in_all_arms(first, last, kept):
    events = counts(20)
    events[:, first : last + 1] *= kept
    assert named(finder(events).in_all_arms()) == [(None, first, last)]
    assert finder(events).in_one_arm() == []


def test_a_closed_weekday_closed_windows_and_a_small_shops_quiet_day_are_no_gap():
    sundays, small = counts(), counts(0.5)
    sundays[:, 6::7] = small[:, 12] = 0
    assert finder(sundays).in_all_arms() == finder(small).in_all_arms() == []
    assert finder(counts(cohorts=10), cohorts=10).in_all_arms() == []


def test_clicks_may_cease_in_a_pause_but_orders_only_at_the_stop():
    events = counts()
    events[:, 30:] = 0
    pauses = (Pause(day(30)),)
    assert finder(events, kind="click", pauses=pauses).in_all_arms() == []
    assert named(finder(events, pauses=pauses).in_all_arms()) == [(None, 30, 34)]
    assert finder(events, stop=day(30)).in_all_arms() == []
