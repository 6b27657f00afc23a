"""The lift to expect from each arm, which is what a report leads with."""

import math

from armwise.results.decision import Forecast
from armwise.stats.shrinkage import Prior
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.observations import Snapshot
from armwise.verdict.rules import Rules


def forecasts(rules: Rules, snapshot: Snapshot, prior: Prior) -> dict[str, Forecast]:
    """For each treatment that has a lift on these users."""
    found = {}
    for arm in rules.treatments:
        if measured := primary_evidence(rules, snapshot, arm).log_lift:
            lift, interval = prior.shrink(measured, rules.alpha)
            found[arm] = Forecast(
                lift=lift,
                lift_ci=interval,
                measured=math.expm1(measured.value),
                users=snapshot.total,
                fitted_to=prior.fitted_to,
            )
    return found
