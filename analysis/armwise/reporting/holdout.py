"""How much of the revenue attributed to an arm would have been earned without it."""

import math

import numpy as np

from armwise.metrics.catalogue import ATTRIBUTED, REVENUE
from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.queries.moments import Measured
from armwise.reporting.by_arm import read
from armwise.results.report import BoughtAnyway
from armwise.stats import Moments, normal_bound

# Its moments hold both means and their covariance.
REVENUE_AND_ATTRIBUTED = Metric(
    name="revenue and attributed revenue",
    about="",
    numerator=REVENUE,
    denominator=ATTRIBUTED,
    unit="money",
    covariate=None,
)


def bought_anyway(experiment: Experiment, table: Measured) -> dict[str, BoughtAnyway]:
    """For each arm that shows slates, against the holdout arms together."""
    holdouts = [arm.name for arm in experiment.arms if arm.holdout]
    if not holdouts or REVENUE_AND_ATTRIBUTED.name not in table:
        return {}
    reading = read(experiment, REVENUE_AND_ATTRIBUTED, table)
    without = sum((reading.arms[name] for name in holdouts), Moments.empty())
    return {
        arm: BoughtAnyway(share=None, interval=None, reason=reading.reasons[arm])
        if arm in reading.reasons
        else _share(moments, without, experiment.plan.alpha)
        for arm, moments in reading.arms.items()
        if arm not in holdouts
    }


def _share(arm: Moments, holdout: Moments, alpha: float) -> BoughtAnyway:
    """1 − (the arm's revenue − the holdout's) ÷ attributed revenue, by the delta method."""
    revenue, attributed = map(float, arm.means[:2])
    if min(arm.n, holdout.n) < 2:
        return BoughtAnyway(share=None, interval=None, reason="an arm has fewer than two users")
    if attributed <= 0:
        return BoughtAnyway(share=None, interval=None, reason="no revenue is attributed to it")
    gained = (revenue - float(holdout.means[0])) / attributed
    variance = arm.variance_of(np.array((1, -gained, 0, 0))) / arm.n
    variance += holdout.variance_of(np.array((1.0, 0, 0, 0))) / holdout.n
    if not variance:
        return BoughtAnyway(share=1 - gained, interval=None, reason="no variance")
    half = normal_bound(alpha) * math.sqrt(variance) / attributed
    return BoughtAnyway(share=1 - gained, interval=(1 - gained - half, 1 - gained + half))
