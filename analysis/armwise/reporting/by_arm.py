"""What may be read from a group's moments: the rules that make a value null, in one place."""

from collections.abc import Mapping
from dataclasses import dataclass

from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.reporting.metric_rows import ByArm, effects_of
from armwise.results.effects import Effect, Estimate
from armwise.stats import Moments, estimate, pool, preference

_DROPPED = "the arm was dropped, and its users were followed only until then"


@dataclass(frozen=True)
class MetricByArm:
    """One metric on some users. Under interleaving, they all stand under the treatment's name."""

    experiment: Experiment
    metric: Metric
    arms: dict[str, Moments]
    # Arm -> why it has no value or, if it was dropped, no effect.
    reasons: dict[str, str]

    @property
    def users(self) -> int:
        """How many users count, in all arms."""
        return sum(moments.n for moments in self.arms.values())

    @property
    def others(self) -> list[str]:
        """The arms that can be compared with the control."""
        apart = (self.experiment.control, *self.experiment.dropped)
        return [arm for arm in self.arms if arm not in apart]

    def effects(self) -> dict[str, Effect]:
        """Each arm against the control, not yet corrected."""
        alpha = self.experiment.plan.alpha
        if self.experiment.design == "interleave":
            return {arm: preference(scores, alpha=alpha) for arm, scores in self.arms.items()}
        return effects_of(self.metric, self.arms, self.experiment.control, alpha, self.reasons)

    def estimates(self) -> dict[str, Estimate]:
        """The plain estimates alone."""
        if self.experiment.design == "interleave":
            effects = self.effects().items()
            return {arm: Estimate(diff=e.diff, diff_ci=e.diff_ci, p=e.p) for arm, e in effects}
        control, alpha = self.arms[self.experiment.control], self.experiment.plan.alpha
        return {
            arm: estimate(control, self.arms[arm], share=self.metric.binary, alpha=alpha)
            for arm in self.others
        }


def read(experiment: Experiment, metric: Metric, group: Mapping[str, ByArm]) -> MetricByArm:
    """A metric's moments for every arm: empty, with the reason, where it can have no value."""
    found = group.get(metric.name, {})
    if experiment.design == "interleave":
        [treatment] = (arm.name for arm in experiment.arms if arm.name != experiment.control)
        return MetricByArm(experiment, metric, {treatment: pool(found.values())}, {})

    arms, reasons, dropped = {}, {}, experiment.dropped
    for arm in experiment.arms:
        if arm.holdout and metric.of_slates:
            reasons[arm.name] = "a holdout arm shows no slates"
        elif metric.period_days and not any(moments.n for moments in found.values()):
            reasons[arm.name] = f"no user has had {metric.period_days} full days in the test yet"
        elif metric.period_days and arm.name in dropped:
            reasons[arm.name] = _DROPPED
        usable = arm.name in found and arm.name not in reasons
        arms[arm.name] = found[arm.name] if usable else Moments.empty()
        if arm.name in dropped:
            reasons.setdefault(arm.name, _DROPPED)
    return MetricByArm(experiment, metric, arms, reasons)
