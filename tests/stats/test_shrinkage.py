import math

import numpy as np
import pytest
from scipy import integrate, stats

from armwise.results.record import LogLift
from armwise.stats import Moments
from armwise.stats.shrinkage import Prior
from armwise.verdict import Criterion, decide_fixed
from tests.support.logs import START


@pytest.mark.parametrize("scale", [0.005, 0.04, 0.5])
@pytest.mark.parametrize(
    ("value", "error"), [(0.13, 0.05), (-0.4, 0.1), (0.01, 0.001), (1.5, 0.6), (0.9, 0.1)]
)
def test_the_forecast_is_the_posterior_that_scipy_integrates(scale, value, error):
    logs = np.linspace(value - 12 * error, value + 12 * error, 100_001)
    density = stats.t.pdf(logs, 3, scale=scale) * stats.norm.pdf(value, logs, error)
    below = integrate.cumulative_trapezoid(density, logs, initial=0)
    mean = integrate.trapezoid(logs * density, logs) / below[-1]

    lift, interval = Prior(scale).shrink(LogLift(value, error), alpha=0.1)
    assert math.log1p(lift) == pytest.approx(mean, abs=0.002 * error)
    chances = np.interp(np.log1p(interval), logs, below / below[-1])
    assert chances == pytest.approx([0.05, 0.95], abs=0.001)
    rise = 1 - np.interp(0, logs, below / below[-1])
    assert Prior(scale).chance_of_a_rise(LogLift(value, error)) == pytest.approx(rise, abs=0.001)


@pytest.mark.parametrize("scale", [0.005, 0.04, 0.5])
@pytest.mark.parametrize("lift", [-0.6, 0.002, 0.03, 0.3, 3])
def test_an_effect_with_a_z_of_ten_loses_under_a_tenth(scale, lift):
    value = math.log1p(lift)
    forecast, _ = Prior(scale).shrink(LogLift(value, abs(value) / 10), 0.05)
    assert 0.9 < forecast / lift < 1


def test_the_built_in_prior_is_as_it_is_described():
    prior = stats.t(3, scale=Prior().scale)
    assert prior.ppf(0.75) == pytest.approx(0.03, abs=0.001)
    assert 2 * prior.sf(0.1) == pytest.approx(1 / 11, abs=0.005)


def test_the_prior_is_fitted_from_ten_tests_that_have_a_lift():
    large = [[LogLift(0.3, 0.02), LogLift(-0.2, 0.02)]]
    assert Prior.of(large * 9 + [[]]) == Prior()
    fitted = Prior.of(large * 10)
    assert fitted.fitted_to == 10
    assert fitted.scale > 0.15


@pytest.mark.parametrize("scale", [0.02, 0.15])
def test_a_fitted_prior_has_the_scale_of_the_true_lifts_and_not_of_their_noise(scale):
    rng = np.random.default_rng(0)
    measured = scale * rng.standard_t(3, 200) + rng.normal(0, 0.03, 200)
    assert Prior.of([[LogLift(value, 0.03)] for value in measured]).scale == pytest.approx(
        scale, rel=0.25
    )


def test_where_lower_is_better_the_chance_is_of_a_fall():
    arms = {"a": Moments.from_summary(1000, 100, 900), "b": Moments.from_summary(1000, 98, 900)}
    higher, lower = (
        decide_fixed(Criterion("wait", better), "a", arms, at=START).forecast["b"].chance_better
        for better in ("higher", "lower")
    )
    assert 0.85 < lower < 0.95
    assert higher == pytest.approx(1 - lower)
