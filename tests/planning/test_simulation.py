from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

from armwise.errors import InputError
from armwise.planning import Population, simulate, simulation, size
from armwise.planning.cohorts import Cohorts, RunSoFar
from armwise.planning.course import Course
from armwise.planning.population import Outcomes
from armwise.planning.resampling import ROWS, Columns, Resampler
from armwise.planning.screening import may_end
from armwise.planning.setting import Setting
from armwise.planning.timeline import Timeline
from armwise.verdict import Subset, take_look
from benchmarks.planned_power import CASES, powers
from tests.planning.cases import SATURDAY, setup


@pytest.mark.parametrize("n", [1, 37, 5000])
def test_resampled_sums_have_the_moments_of_that_many_users(n):
    rng = np.random.default_rng(0)
    users = rng.gamma(0.1, size=(ROWS, 1))
    sums = Resampler(users, rng).sums(np.full(100_000, n))[:, 0]
    assert sums.mean() == pytest.approx(n * users.mean(), rel=0.04 / n**0.5)
    assert sums.var() == pytest.approx(n * users.var(), rel=0.06)
    assert stats.skew(sums) == pytest.approx(stats.skew(users)[0] / n**0.5, rel=0.1, abs=0.05)


def test_a_planned_experiment_has_its_planned_power_and_band():
    case = setup("5%", "clicks_all=2:4", guardrails={"clicks_all": 0.05}, users=2)
    sizing = size(*case, lift=0.1)
    found = simulate(*case, lift=0.1, users=sizing.users, start=SATURDAY, runs=300)
    # Tolerances are three Monte Carlo errors.
    assert found.power == pytest.approx(0.8, abs=0.07)
    assert 0 < found.false_positive_rate < 0.05 + 0.038
    error = np.sqrt((0.95 / 0.05 + 0.945 / 0.055) / (sizing.users / 2))
    assert found.lifted.band.centre == pytest.approx(0.1, abs=0.008)
    assert found.lifted.band.central_68 == pytest.approx(
        1.1 * np.exp([-error, error]) - 1, abs=0.01
    )
    assert found.lifted.lift_when_shipped > found.lifted.band.centre
    assert 0 < found.lifted.forecast_when_shipped < found.lifted.lift_when_shipped
    # Equal arms mostly end for futility, which is possible from half of the plan on.
    assert 14 + 9 <= found.identical.median_days < 28 + 9


@pytest.mark.parametrize("name", ["`days = 7`", "interleaving"])
def test_planned_and_simulated_power_agree(name):
    planned, simulated = powers(next(case for case in CASES if case.name == name), runs=1000)
    assert simulated == pytest.approx(planned, abs=0.038)


def test_a_large_effect_ships_at_the_first_look():
    case = setup("40:30", primary="latency_ms")
    found = simulate(*case, lift=-0.3, daily_users=500, start=SATURDAY, runs=20)
    assert (found.rule, found.power, found.users, found.days) == ("daily_looks", 1, 14_000, 28)
    assert (found.lifted.median_days, found.lifted.median_users) == (7 + 7 + 2, 3500)


def test_an_interleaved_test_shows_its_preference_and_has_no_forecast():
    found = simulate(*setup("25%", design="interleave"), lift=0.1, daily_users=1000, runs=100)
    assert found.lifted.band.centre == pytest.approx(0.1, abs=0.005)
    assert found.identical.band.central_68 == pytest.approx((-0.012, 0.012), abs=0.005)
    assert (found.power, found.lifted.forecast_when_shipped) == (1, None)


def past_like(definition):
    """Heavy-tailed users with history, of whom only some see lists."""
    rng = np.random.default_rng(0)
    taste, shown = rng.beta(0.5, 8, 20_000), np.ceil(rng.lognormal(2, 1.5, 20_000))
    clicks = rng.binomial(shown.astype(int), taste).astype(float)
    bought, before = (rng.random((2, 20_000)) < 2 * taste).astype(float)
    metrics = {
        "ctr": Outcomes(clicks, rng.random(20_000) < 0.6, shown, rng.binomial(20, taste) / 20),
        "conversion": replace(Outcomes.of_all(bought), numer_covariate=before),
    }
    return definition, Population("the past", metrics)


GUARDED = ("5%", "retention_w1=30%", "latency_ms=40:30")
SHOPS = {
    "default": (setup("5%"), 1500),
    "four arms": (setup("5%", weights=[1] * 4, users=20_000), 1900),
    "small counts": (setup("1%", weights=(3, 1), days=14), 150),
    "skewed": (setup("3:21", primary="revenue", weights=(9, 1), days=14), 3000),
    "guardrails": (setup(*GUARDED, guardrails={"retention_w1": 0.04, "latency_ms": 0.1}), 900),
    "part days": (setup("5%", window_days=1.3, stop=SATURDAY + timedelta(days=15.5)), 900),
    "a ratio": (past_like(setup("1:1", primary="ctr", days=14)[0]), 200),
    "history": (past_like(setup("5%", "ctr=1:1", guardrails={"ctr": 0.1}, days=14)[0]), 900),
    "interleaved": (setup("10%", design="interleave", days=14), 100),
}


def drawn(case, pace, runs, weights=None):
    """Runs with a true lift that is often near a bound."""
    rng, setting = np.random.default_rng(0), Setting.of(*case, pace, SATURDAY)
    planned = case[0].plan.users
    course = setting.course_for(planned) if planned else Course(setting.rules, pace)
    alike, better = simulation._users(setting, case[1], 0.12, rng)
    timeline = Timeline.of(course, {name: one.counted.mean() for name, one in alike.items()})
    columns = Columns(alike)
    sources = dict.fromkeys(course.rules.weights, Resampler(columns.of_users(alike), rng))
    sources[setting.arm] = Resampler(columns.of_users(better), rng)
    skewed = replace(course, rules=replace(course.rules, weights=weights or course.rules.weights))
    cohorts = Cohorts.draw(replace(timeline, course=skewed), columns, sources, runs, rng)
    return replace(cohorts, timeline=timeline)


def with_every_look(cohorts, run):
    """As a report takes them: at each midnight, from the run's own past."""
    rules, past = cohorts.timeline.course.rules, []
    for day in range(1, 100):
        if taken := take_look(rules, past, RunSoFar(cohorts, run, SATURDAY + timedelta(days=day))):
            if taken.verdict != "continue":
                return taken
            past.append(taken.progress)
    raise AssertionError("it never ended")


@pytest.mark.parametrize("shop", SHOPS)
def test_skipping_looks_changes_no_ending(shop):
    cohorts = drawn(*SHOPS[shop], runs=30)
    assert list(simulation.endings(cohorts)) == [with_every_look(cohorts, r) for r in range(30)]
    assert not may_end(cohorts).all()


def test_skipping_looks_misses_no_wrong_split():
    cohorts = drawn(*SHOPS["default"], runs=20, weights={"arm 0": 0.514, "arm 1": 0.486})
    found = list(simulation.endings(cohorts))
    assert found == [with_every_look(cohorts, run) for run in range(20)]
    assert any(ending.verdict == "invalid" for ending in found)


def test_later_users_count_with_half_of_their_open_windows():
    known = RunSoFar(drawn(*SHOPS["default"], runs=1), 0, SATURDAY + timedelta(days=16))
    later = Subset(entered_after=SATURDAY + timedelta(days=7))
    assert sum(known.users(later).values()) == 9 * 1500
    arms = known.measure(["conversion"], later)["conversion"]
    assert sum(moments.n for moments in arms.values()) == (2 + 7 / 2) * 1500


@pytest.mark.parametrize("shop", SHOPS)
def test_the_planned_date_is_that_of_the_last_look_that_is_taken(shop):
    case, pace = SHOPS[shop]
    setting, planned = Setting.of(*case, pace, SATURDAY), case[0].plan.users
    course = setting.course_for(planned) if planned else Course(setting.rules, pace)
    timeline = Timeline.of(course, dict.fromkeys(setting.spreads, 1))
    assert timeline.times[-1] == course.last_look
    last = timeline.progress[-1]
    assert {progress.share for progress in last.values()} == {1}
    assert last[setting.rules.primary.metric].users == course.users


def test_a_seed_repeats_and_another_does_not():
    case = setup("5%", users=5000)
    first, again, other = (simulate(*case, start=SATURDAY, runs=20, seed=s) for s in (1, 1, 2))
    assert first == again
    assert first.lifted != other.lifted


def test_users_that_do_not_fit_are_simulated_as_far_as_they_do():
    found = simulate(*setup("5%"), users=10**6, daily_users=100, runs=20)
    assert (found.users, found.days) == (10**6, 90)
    assert found.identical.median_users <= 9000


def test_a_test_that_nobody_enters_is_refused_before_any_run():
    with pytest.raises(InputError, match="nobody would enter"):
        simulate(*setup("5%"), lift=0.1, daily_users=0.001)
