"""What the start of an experiment fixes of its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, Self

from armwise.model.definition import NO_WINDOW
from armwise.model.experiment import Drop, Experiment, Lowering, Pause
from armwise.model.plan import Plan

# A plan for a number of users takes entrants for no more days than this.
LONGEST_PLAN_DAYS = 90


@dataclass(frozen=True, slots=True)
class Criterion:
    """A metric in its part as the primary one or a guardrail."""

    metric: str
    better: Literal["higher", "lower"] = "higher"
    # Every user is 0 or 1.
    share: bool = False
    # How much worse a guardrail may be: a share of the control's value, unless `absolute`.
    margin: float = 0
    absolute: bool = False
    # From a user's entry until their value is complete.
    period: timedelta = timedelta(days=7)
    # Refunds go on changing it after that.
    money: bool = False
    # It measures the serving of lists, such as latency, and not what users do.
    of_service: bool = False
    # As for retention, a user's value says nothing before their period has ended.
    mature_only: bool = False

    @classmethod
    def of(cls, plan: Plan, name: str, margin: float = 0) -> Self:
        """From a metric's declaration. A margin on latency is in milliseconds."""
        metric = plan.metric(name)
        return cls(
            metric.name,
            metric.better,
            metric.binary,
            margin,
            absolute=metric.unit == "ms",
            period=timedelta(days=metric.period_days or plan.window_days),
            money=metric.unit == "money",
            of_service=metric.family == "service",
            mature_only=metric.period_days is not None,
        )

    @property
    def sign(self) -> int:
        """Multiplies a difference so that above 0 is better."""
        return 1 if self.better == "higher" else -1


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """All that the verdict needs to know of an experiment."""

    control: str
    # The arms that could ship, and those that could until they were dropped. See `at`.
    treatments: tuple[str, ...]
    dropped_treatments: tuple[str, ...] = ()
    weights: Mapping[str, float]
    primary: Criterion
    guardrails: tuple[Criterion, ...] = ()
    alpha: float = 0.05
    # The test takes entrants for this many days, or until it has the planned users.
    days: float = 28
    planned_users: int | None = None
    start: datetime | None = None
    pauses: tuple[Pause, ...] = ()
    lowerings: tuple[Lowering, ...] = ()
    drops: tuple[Drop, ...] = ()
    drop_losers: bool = False
    stop: datetime | None = None
    # The stop as it was known at the start. Only this one can shorten the plan.
    planned_stop: datetime | None = None
    blind: bool = False
    unblinded: datetime | None = None
    # Each user saw both arms, and the treatment's moments are of a preference for it.
    paired: bool = False
    # It only measures: it has no window, no looks and no verdict.
    holdback: bool = False

    @classmethod
    def from_plan(cls, experiment: Experiment) -> Self:
        """The rules that an experiment's arms and plan set."""
        plan, holdback = experiment.plan, experiment.design == "holdback"

        def criterion(name: str, margin: float = 0) -> Criterion:
            found = Criterion.of(plan, name, margin)
            return replace(found, period=NO_WINDOW) if holdback and not found.mature_only else found

        # With no traffic nobody enters, and nobody has their arm.
        shut = (Pause(one.start, one.end) for one in experiment.lowerings if not one.kept)
        others = (arm for arm in experiment.arms if arm.name != experiment.control)
        return cls(
            control=experiment.control,
            treatments=tuple(arm.name for arm in others if arm.weight > 0 and not arm.holdout),
            weights=experiment.shares,
            primary=criterion(plan.primary_for(experiment.design)),
            guardrails=tuple(criterion(*pair) for pair in plan.guardrails.items()),
            alpha=plan.alpha,
            days=LONGEST_PLAN_DAYS if plan.users else plan.days,
            planned_users=plan.users,
            start=experiment.start,
            pauses=tuple(sorted([*experiment.pauses, *shut], key=lambda pause: pause.start)),
            lowerings=tuple(experiment.lowerings),
            drops=tuple(experiment.drops),
            drop_losers=plan.drop_losers,
            stop=experiment.stop,
            planned_stop=experiment.planned_stop,
            blind=plan.blind,
            unblinded=experiment.unblinded,
            paired=experiment.design == "interleave",
            holdback=holdback,
        )

    def at(self, moment: datetime) -> Self:
        """With only the treatments that had not been dropped by a moment."""
        if not self.drops:
            return self
        left = self.weights_at(moment)
        every = [arm for arm in self.weights if arm in self.treatments + self.dropped_treatments]
        return replace(
            self,
            treatments=tuple(arm for arm in every if arm in left),
            dropped_treatments=tuple(arm for arm in every if arm not in left),
        )

    def weights_at(self, moment: datetime) -> dict[str, float]:
        """The arms that had not been dropped by a moment, with their shares of the first split."""
        dropped = {drop.arm for drop in self.drops if drop.at <= moment}
        return {arm: weight for arm, weight in self.weights.items() if arm not in dropped}

    @property
    def judged(self) -> tuple[Criterion, ...]:
        """The primary metric, then the guardrails."""
        return self.primary, *self.guardrails

    @property
    def alpha_per_arm(self) -> float:
        """Alpha, split evenly over the treatments. A dropped one's share is spent."""
        return self.alpha / max(len(self.treatments) + len(self.dropped_treatments), 1)
