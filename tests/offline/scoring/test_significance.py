import numpy as np
import pytest
from scipy import stats

from armwise import offline
from armwise.offline.scoring import significance
from armwise.offline.scoring.rated import Predicted
from armwise.offline.scoring.results import About
from armwise.offline.scoring.significance import compare_runs
from armwise.offline.scoring.tally import UserScores
from tests.offline.scoring.tables import lists, truth


def compare(tallies, better="higher", seed=0):
    """Each tally against the first."""
    named = {str(place): {"m": tally} for place, tally in enumerate(tallies)}
    pairs = [(run, "0") for run in list(named)[1:]]
    return compare_runs(named, {"m": About(about="", better=better)}, pairs, "all", seed)


def test_the_tests_and_the_interval_agree_with_scipy_and_statsmodels():
    draw = np.random.default_rng(1)
    base = draw.random(14)
    runs = [base + draw.normal(shift, 0.2, 14) for shift in (0.1, 0, -0.3)]
    ours = compare([UserScores.mean_of(values) for values in (base, *runs)])
    t_tests = [stats.ttest_rel(run, base).pvalue for run in runs]
    assert [one.p for one in ours] == pytest.approx(t_tests)
    # Holm: a p times the number of those no smaller, and at least what a smaller one comes to.
    steps = {p: p * sum(other >= p for other in t_tests) for p in t_tests}
    adjusted = [min(max(steps[other] for other in t_tests if other <= p), 1) for p in t_tests]
    assert [one.p_adjusted for one in ours] == pytest.approx(adjusted)
    assert ours[2].better == "0"
    for one, run in zip(ours, runs, strict=True):
        gaps = (run - base,)
        exact = stats.permutation_test(gaps, np.mean, permutation_type="samples", n_resamples=2**14)
        assert one.p_randomisation == pytest.approx(exact.pvalue, abs=0.015)
        interval = stats.bootstrap(gaps, np.mean, method="percentile", rng=0).confidence_interval
        assert one.diff_ci == pytest.approx(interval, abs=0.01)
        assert (one.wins, one.ties, one.losses) == ((run > base).sum(), 0, (run < base).sum())


@pytest.mark.parametrize("metric", ["rmse", "precision", "auc"])
def test_equal_runs_differ_at_the_stated_rate_though_a_users_ratings_go_together(
    metric, monkeypatch
):
    monkeypatch.setattr(significance, "_MOST_RESAMPLES", 199)
    draw, trials, size = np.random.default_rng(2), 200, 80
    results = []
    for trial in range(trials):
        users = np.repeat(np.arange(size), draw.integers(2, 20, size))
        ratings = draw.integers(1, 6, len(users)).astype(float)
        tallies = []
        for _ in range(2):
            predictions = ratings + draw.normal(0, 1, size)[users] + draw.normal(0, 1, len(users))
            if metric == "rmse":
                squares = np.bincount(users, (predictions - ratings) ** 2)
                tallies.append(UserScores(squares, np.bincount(users) * 1.0, "root"))
            else:
                predicted = Predicted(users, ratings, predictions, size, 4, 5, unary=False)
                tallies.append(predicted.tally(metric))
        [one] = compare(tallies, seed=trial)
        results.append([one.p < 0.05, one.p_randomisation <= 0.05, np.prod(one.diff_ci) > 0])
    # A true rate of 5% falls outside these once in 300 times.
    assert all(2 <= alarms <= 20 for alarms in np.sum(results, axis=0))


def test_a_lower_error_is_a_win():
    errors = np.arange(10.0, 20)
    [one] = compare([UserScores.mean_of(errors), UserScores.mean_of(errors / 2)], better="lower")
    assert (one.wins, one.losses, one.better) == (10, 0, "1")


def test_the_same_run_twice_and_a_single_user_have_no_t_test():
    same = UserScores.mean_of(np.array([0.1, 0.5, 0.9]))
    [one] = compare([same, same])
    assert (one.p, one.diff_ci, one.better, one.ties) == (None, None, None, 3)
    assert "same for every user" in one.reason
    [one] = compare([UserScores.mean_of(np.array([0.1])), UserScores.mean_of(np.array([0.9]))])
    assert (one.p, one.p_randomisation, one.reason) == (None, None, "a test needs at least 2 users")


@pytest.mark.parametrize(("users", "better"), [(30, "1"), (3, None)])
def test_the_same_gain_for_every_user_is_judged_by_randomisation(users, better):
    [one] = compare([UserScores.mean_of(np.full(users, 0.5)), UserScores.mean_of(np.ones(users))])
    assert (one.p, one.better) == (None, better)


def test_runs_that_serve_different_users_are_compared_on_the_shared_ones_too():
    judged = truth(u={"a": 1}, v={"a": 1}, w={"a": 1}, x={"a": 1})
    runs = {"all": lists(u="ba", v="ba", w="a", x="a"), "some": lists(u="a", v="a")}
    evaluation = offline.rank(judged, runs, ["mrr"])
    assert evaluation.runs == {"all": {"mrr": 0.75}, "some": {"mrr": 0.5}}
    assert evaluation.common == {"all": {"mrr": 0.5}, "some": {"mrr": 1}}
    assert [(one.on, one.users, one.diff) for one in evaluation.comparisons] == [
        ("all", 4, -0.25),
        ("common", 2, 0.5),
    ]


def test_the_baseline_can_be_chosen_or_all_pairs_compared():
    runs = {name: lists(u="a") for name in "xyz"}

    def pairs(**options):
        evaluation = offline.rank(truth(u={"a": 1}), runs, ["mrr"], **options)
        return [one.run + one.baseline for one in evaluation.comparisons]

    assert pairs() == ["yx", "zx"]
    assert pairs(baseline="z") == ["xz", "yz"]
    assert pairs(all_pairs=True) == ["yx", "zx", "zy"]
