import json
import math
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest
import tea_tasting
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from armwise.results.effects import Effect
from armwise.stats import (
    Moments,
    band,
    benjamini_hochberg,
    contrast,
    corrected,
    effect,
    holm,
    likelihood,
    preference,
)
from armwise.stats.counts import Count, fisher_p
from tests.support.needs import dataset, expected


def share(successes, n):
    return Moments.from_arrays(np.arange(n) < successes)


@pytest.fixture(scope="module")
def hillstrom():
    return dict(list(pd.read_csv(dataset("hillstrom") / "hillstrom.csv.gz").groupby("segment")))


@pytest.mark.parametrize("arm", ["Mens E-Mail", "Womens E-Mail"])
@pytest.mark.parametrize("metric", ["visit", "conversion", "spend"])
def test_hillstrom_has_its_known_effects(hillstrom, arm, metric):
    known = expected("hillstrom")["comparisons"][arm][metric]
    sides = (Moments.from_arrays(hillstrom[name][metric]) for name in ("No E-Mail", arm))
    found = effect(*sides, share=metric != "spend")
    assert found.diff_ci == pytest.approx(known["abs_ci"], rel=1e-8)
    assert found.p == pytest.approx(known["welch_p"], rel=1e-6, abs=0)
    assert found.lift == pytest.approx(known["rel_lift"], rel=1e-8)
    assert found.lift_ci == pytest.approx(known["rel_ci"], abs=1e-4)
    assert found.cuped is None
    assert found.reason is None


@pytest.mark.parametrize("arm", ["Mens E-Mail", "Womens E-Mail"])
def test_hillstrom_has_its_known_cuped_effects(hillstrom, arm):
    known = expected("hillstrom")["comparisons"][arm]["spend_cuped_on_history"]["theta_two_arms"]
    tables = (hillstrom["No E-Mail"], hillstrom[arm])
    found = effect(
        *(Moments.from_arrays(t["spend"], numer_covariate=t["history"]) for t in tables)
    ).cuped
    assert found.diff == pytest.approx(known["abs_lift"], rel=1e-8)
    assert found.diff_ci == pytest.approx(known["abs_ci"], rel=1e-8)
    assert found.p == pytest.approx(known["welch_p"], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    "covariates", [(), ("numer_covariate",), ("numer_covariate", "denom_covariate")]
)
def test_tea_tasting_agrees_on_a_ratio(covariates):
    rng = np.random.default_rng(1)
    taste, variant = rng.beta(2, 8, 300), rng.random(300) < 0.3
    denom, denom_covariate = rng.poisson(20, (2, 300)) + 1
    table = pd.DataFrame(
        {"variant": variant.astype(int), "denom": denom, "denom_covariate": denom_covariate}
    )
    table["numer"], table["numer_covariate"] = (
        rng.binomial(denom, taste + 0.03 * variant),
        rng.binomial(denom_covariate, taste),
    )
    theirs = tea_tasting.RatioOfMeans("numer", "denom", *covariates).analyze(table, 0, 1, "variant")
    columns = ["numer", "denom", *covariates]
    ours = effect(*(Moments.from_arrays(*t[columns].T.values) for _, t in table.groupby("variant")))
    ours = ours.cuped if covariates else ours
    assert [*ours.diff_ci, *ours.lift_ci, ours.p] == pytest.approx(
        [
            theirs.effect_size_ci_lower,
            theirs.effect_size_ci_upper,
            theirs.rel_effect_size_ci_lower,
            theirs.rel_effect_size_ci_upper,
            theirs.pvalue,
        ]
    )


def by_enumeration(a, n, b, m):
    """Fisher's p in whole numbers: the ways to get a table that is no likelier than this one."""
    ways = [math.comb(n, k) * math.comb(m, a + b - k) for k in range(a + b + 1)]
    return sum(one for one in ways if one <= ways[a]) / sum(ways)


@pytest.mark.parametrize(
    "counts", [(0, 1000, 50, 1000), (9, 200, 25, 180), (3, 10, 9, 10), (995, 1000, 970, 1000)]
)
def test_small_counts_get_fisher_and_newcombe(counts):
    a, n, b, m = counts
    found = effect(share(a, n), share(b, m), share=True)
    assert found.p == pytest.approx(by_enumeration(*counts), rel=1e-6, abs=0)
    control, arm = (
        stats.binomtest(*one).proportion_ci(method="wilson") for one in [(a, n), (b, m)]
    )
    below = math.hypot(b / m - arm.low, control.high - a / n)
    above = math.hypot(arm.high - b / m, a / n - control.low)
    assert found.diff_ci == pytest.approx((found.diff - below, found.diff + above))


@given(st.integers(1, 9), st.integers(0, 300), st.integers(0, 100), st.integers(2, 10**6))
def test_fishers_test_counts_the_tables_that_are_no_likelier(a, b, c, d):
    found = fisher_p(Count(a, a + b), Count(c, c + d))
    assert found == pytest.approx(by_enumeration(a, a + b, c, c + d), rel=1e-6, abs=0)


def test_none_against_fifty_has_a_tiny_p_and_no_lift():
    found = effect(share(0, 1000), share(50, 1000), share=True)
    assert 0 < found.p < 1e-12
    assert found.diff == pytest.approx(0.05)
    assert (found.lift, found.lift_ci) == (None, None)
    assert "control" in found.reason


@pytest.mark.parametrize(
    ("control", "arm", "cause"),
    [
        ([], [1, 2, 3], "the control has no users"),
        ([1, 2, 3], [5], "this arm has only one user"),
        ([2] * 500, [3] * 500, "no variance"),
        ([0] * 500, [0] * 500, "no variance"),
        ([0, 0, 0], [0] * 900 + [80] * 100, "no variance"),
    ],
)
def test_what_cannot_be_tested_has_a_reason(control, arm, cause):
    found = effect(Moments.from_arrays(control), Moments.from_arrays(arm))
    assert (found.p, found.diff_ci, found.lift_ci) == (None, None, None)
    assert cause in found.reason
    assert (found.diff is None) == (not control)


def test_a_large_arm_that_earns_nothing_is_tested():
    buyers = np.r_[np.zeros(950), np.arange(50) + 20]
    found = effect(Moments.from_arrays(buyers), Moments.from_arrays(np.zeros(1000)))
    assert found.p < 1e-9
    assert found.lift == -1


def test_an_overwhelming_effect_keeps_a_p_above_zero_and_a_finite_z():
    control, arm = share(100_000, 10**6), share(900_000, 10**6)
    assert effect(control, arm, share=True).p > 0
    assert 100 < contrast(control, arm, share=True).z < math.inf


values = st.lists(st.sampled_from([0, 0, 1, 1, 2, -3, 0.1, 1e-9, 1e15]), max_size=6)


@given(values, values, st.booleans(), st.booleans())
def test_any_small_input_gives_finite_numbers_or_a_reason(control, arm, ratio, history):
    def moments(numer):
        return Moments.from_arrays(
            numer, np.abs(numer[::-1]) if ratio else None, numer if history else None
        )

    found = effect(moments(control), moments(arm))
    json.dumps(msgspec.to_builtins(found), allow_nan=False)
    assert found.p is None or 0 < found.p <= 1
    if None in (found.p, found.lift, found.lift_ci):
        assert found.reason


def test_the_skewness_of_a_difference_matches_resampling():
    rng = np.random.default_rng(2)
    numer = rng.exponential(size=2000)
    diffs = rng.choice(numer, (40_000, 10)).mean(1) - rng.choice(numer, (40_000, 90)).mean(1)
    found = contrast(Moments.from_arrays(numer[:1800]), Moments.from_arrays(numer[1800:]))
    # Twenty times the users have 1/√20 of the skew.
    assert found.skewness * math.sqrt(20) == pytest.approx(stats.skew(diffs), abs=0.04)
    assert (
        contrast(Moments.from_arrays(numer[:1000]), Moments.from_arrays(numer[1000:])).skewness == 0
    )


def test_a_preference_is_a_one_sample_t_test():
    scores = np.random.default_rng(3).choice([-1, 0, 1, 1], 40)
    known, found = stats.ttest_1samp(scores, 0), preference(Moments.from_arrays(scores))
    assert found.p == pytest.approx(known.pvalue)
    assert found.diff_ci == pytest.approx(tuple(known.confidence_interval()))
    assert preference(Moments.from_arrays([0, 0, 0])).p is None


@given(st.lists(st.floats(1e-12, 1), min_size=1, max_size=12))
def test_scipy_agrees_on_the_false_discovery_rate(ps):
    assert benjamini_hochberg([None, *ps])[1:] == pytest.approx(stats.false_discovery_control(ps))


def test_holm_multiplies_by_the_tests_left_and_keeps_their_order():
    # In rising order: 0.001 × 7, 0.012 × 6, then 0.012 × 5 and 0.013 × 4, which may not be lower.
    ps = [0.04, 0.001, None, 0.6, 0.012, 0.012, 0.9, 0.013]
    assert holm(ps) == pytest.approx([0.12, 0.007, None, 1, 0.072, 0.072, 1, 0.072])


def test_statsmodels_is_loaded_only_when_there_is_something_to_correct():
    code = """
import sys
from armwise.stats import benjamini_hochberg, holm
print(holm([0.03, None]), benjamini_hochberg([]), {"statsmodels", "scipy.stats"} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "[0.03, None] [] set()\n"


def test_the_primary_metric_is_corrected_apart_from_the_rest():
    ps = {"main": {"b": 0.01, "c": 0.04}, "x": {"b": 0.01, "c": None}, "y": {"b": 0.5, "c": 0.03}}
    effects = {m: {arm: Effect(p=p) for arm, p in by_arm.items()} for m, by_arm in ps.items()}
    found = [
        e.p_adjusted for by_arm in corrected(effects, "main").values() for e in by_arm.values()
    ]
    assert found == pytest.approx([0.02, 0.04, 0.03, None, 0.5, 0.045])


def test_the_likelihood_peaks_at_the_estimate_and_reaches_zero():
    curve = likelihood(diff=6, se=1)
    assert curve.diffs[np.argmax(curve.relative)] == pytest.approx(6)
    assert curve.relative[curve.diffs.index(0)] == pytest.approx(
        10**-curve.log10_ratio, rel=1e-6, abs=0
    )
    assert 10**curve.log10_ratio == pytest.approx(stats.norm.pdf(0) / stats.norm.pdf(6))


def test_the_band_holds_its_share_of_repeated_experiments():
    rng = np.random.default_rng(4)
    lifts = rng.binomial(20_000, 0.055, 20_000) / rng.binomial(20_000, 0.05, 20_000) - 1
    found = band(share(1000, 20_000), share(1100, 20_000), 0.1, share=True)
    for (low, high), level in ((found.central_68, 0.683), (found.central_95, 0.95)):
        assert np.mean((low < lifts) & (lifts < high)) == pytest.approx(level, abs=0.01)
