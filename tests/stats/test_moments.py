import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from armwise.stats import Moments, pool, terms


def users(n, seed=0):
    rng = np.random.default_rng(seed)
    denom = rng.poisson(3, n) + 1.0
    denom_covariate = rng.poisson(denom) + 0.0
    return {
        "numer": rng.exponential(denom),
        "denom": denom,
        "numer_covariate": rng.exponential(denom_covariate),
        "denom_covariate": denom_covariate,
    }


def by_sums(columns, shift=None):
    asked = terms(columns, skew=True)
    shifted = {name: values - (shift or {}).get(name, 0) for name, values in columns.items()}
    sums = {term: np.prod([shifted[name] for name in term], axis=0).sum() for term in asked}
    return Moments.from_sums(len(columns["numer"]), sums, shift)


def assert_same(one, other):
    assert one.n == other.n
    for part in ("means", "squares", "cubes"):
        np.testing.assert_allclose(getattr(one, part), getattr(other, part), rtol=1e-8, atol=1e-7)


def test_a_plain_mean_has_scipys_variance_and_skewness():
    numer = users(500)["numer"]
    moments = Moments.from_arrays(numer)
    assert moments.value == pytest.approx(numer.mean())
    assert moments.variance == pytest.approx(numer.var(ddof=1))
    assert moments.skewness == pytest.approx(stats.skew(numer))


def test_a_ratio_has_the_variance_and_skewness_of_its_linear_form():
    columns = users(500)
    numer, denom = columns["numer"], columns["denom"]
    linear = (numer - numer.sum() / denom.sum() * denom) / denom.mean()
    moments = Moments.from_arrays(numer, denom)
    assert moments.variance == pytest.approx(linear.var(ddof=1))
    assert moments.skewness == pytest.approx(stats.skew(linear))


@pytest.mark.parametrize(
    "names",
    [
        "numer",
        "numer denom",
        "numer numer_covariate",
        "numer denom numer_covariate",
        "numer denom numer_covariate denom_covariate",
    ],
)
@pytest.mark.parametrize("shift", [None, {"numer": 3.0, "denom": 2.0, "numer_covariate": -1.0}])
def test_sums_give_what_arrays_give(names, shift):
    columns = {name: users(200)[name] for name in names.split()}
    assert_same(by_sums(columns, shift), Moments.from_arrays(**columns))


@given(st.lists(st.integers(0, 60), max_size=5))
def test_pooling_any_split_gives_the_whole(cuts):
    columns = users(60)
    pieces = zip(*(np.split(values, sorted(cuts)) for values in columns.values()), strict=True)
    whole = pool(Moments.from_arrays(*piece) for piece in pieces)
    assert_same(whole, Moments.from_arrays(**columns))


def test_a_large_mean_does_not_swamp_a_small_variance():
    numer = users(1000)["numer"]
    halves = Moments.from_arrays(numer[:400] + 1e9) + Moments.from_arrays(numer[400:] + 1e9)
    for moments in (halves, by_sums({"numer": numer + 1e9}, {"numer": 1e9})):
        assert moments.variance == pytest.approx(numer.var(ddof=1), rel=1e-5)
        assert moments.skewness == pytest.approx(stats.skew(numer), rel=1e-5)


@given(st.floats(0.01, 1e6), st.integers(2, 3000))
def test_rounding_error_is_never_taken_for_variance(value, n):
    denom = users(n)["denom"]
    for columns in ({"numer": np.full(n, value)}, {"numer": denom * value, "denom": denom}):
        for moments in (by_sums(columns), Moments.from_arrays(**columns)):
            assert moments.variance == 0
            assert moments.skewness == 0


def test_constant_cohorts_pool_to_a_constant():
    cohorts = [by_sums({"numer": np.full(n, 0.1)}) for n in (3, 7, 1001)]
    assert pool(cohorts).variance == 0
