"""The errors of the metrics that are no ratios, against their spread over many identical arms."""

import numpy as np
import pytest

from armwise.queries.events import open_events
from armwise.queries.observed import JudgedMetrics
from armwise.queries.scope import ReportScope
from armwise.reporting.api import experiment_of
from tests.support.logs import at, experiment, exposure, impression, log_of

ARMS = [f"arm{number}" for number in range(50)]


@pytest.fixture(scope="module")
def moments():
    """A user's slates share a connection and a taste, so they are far from independent."""
    rng, events, slates = np.random.default_rng(0), [], dict.fromkeys(ARMS, 0)
    for number in range(200 * len(ARMS)):
        user, arm, delay = f"u{number}", ARMS[number % len(ARMS)], rng.uniform(10, 100)
        items = [str(item) for item in (2000 * rng.random(3) ** 3).astype(int)]
        events.append(exposure(user, arm))
        for slate in range(rng.integers(1, 6)):
            slates[arm] += 1
            events.append(impression(user, 1, str(slate), items, latency_ms=delay + rng.random()))
    defined = experiment_of(experiment(ARMS))
    metrics = [defined.plan.metric(name) for name in ("latency_p95", "coverage")]
    with open_events(log_of(events)) as log, log.study(ReportScope.of(defined, at(2))) as study:
        users = study.tally(metrics, JudgedMetrics([], []))
        with users.choose() as everyone:
            return everyone.measure(metrics[:1])[0] | users.variety(slates, pooled=False)


@pytest.mark.parametrize(("name", "most"), [("latency_p95", 1.3), ("coverage", 1.6), ("gini", 1.6)])
def test_the_stated_error_is_the_real_one_or_a_little_more(moments, name, most):
    arms = moments[name].values()
    stated = np.sqrt(np.mean([arm.variance / arm.n for arm in arms]))
    assert 0.8 < stated / np.std([arm.value for arm in arms], ddof=1) < most
