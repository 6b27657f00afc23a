"""The users that an experiment needs, or the lift that its users or its days can show."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from armwise.errors import InputError
from armwise.model.definition import Definition
from armwise.planning.course import Course
from armwise.planning.population import Population
from armwise.planning.results import ByDays, LastLook, Requirement, Sizing
from armwise.planning.setting import MAX_USERS, Setting
from armwise.stats import difference_skewness
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict import MAX_SKEWNESS, Criterion
from armwise.verdict.power import (
    USUAL_POWER,
    detectable_lift,
    guardrail_power,
    primary_power,
    smallest,
)
from armwise.verdict.schedule import DAY

# A look estimates skewness from its own users, so a plan stays somewhat under the limit.
_PLANNED_SKEWNESS = 0.8 * MAX_SKEWNESS
_CENTURY = 36_500


@dataclass(frozen=True, slots=True)
class _Calculator:
    """The power of each metric's test, for one true lift."""

    setting: Setting
    lift: float

    def power(self, criterion: Criterion, users: float, days: float) -> float:
        """The chance of showing the lift, or that an unchanged guardrail holds."""
        rules, spread = self.setting.rules, self.setting.spreads[criterion.metric]
        if not _bearable(self.setting, criterion, users):
            return 0.0
        if criterion is rules.primary:
            return primary_power(rules, spread, self.lift, users, days)
        return guardrail_power(rules, criterion, spread, users, days)

    def powers_with(self, users: float) -> list[float]:
        """By judged metric, with just so many users."""
        days = self.setting.days_for(users)
        return [self.power(criterion, users, days) for criterion in self.setting.rules.judged]

    def powers_on(self, course: Course) -> list[float]:
        """By judged metric, with the users that a course's last look has."""
        judged = self.setting.rules.judged
        return [self.power(one, course.users_for(one), course.days) for one in judged]

    def users_needed(self, power: float) -> int:
        """For all metrics to pass together, taking them to be independent."""
        for criterion in self.setting.rules.judged:
            self.users_for(criterion, power)  # to name a metric that never has enough
        return _fewest(lambda users: math.prod(self.powers_with(users)) >= power) or MAX_USERS

    def users_for(self, criterion: Criterion, power: float) -> int:
        """For one metric alone."""
        setting = self.setting
        if found := _fewest(lambda n: self.power(criterion, n, setting.days_for(n)) >= power):
            return found
        if not _bearable(setting, criterion, MAX_USERS):
            advice = "even out the weights"
        elif criterion is setting.rules.primary:
            advice = "plan for a larger lift"
        else:
            advice = "give it a wider margin"
        raise InputError(f"no number of users is enough to judge {criterion.metric}: {advice}")


def size(
    definition: Definition,
    population: Population,
    *,
    lift: float | None = None,
    users: int | None = None,
    power: float = USUAL_POWER,
    daily_users: float | None = None,
    start: datetime | None = None,
) -> Sizing:
    """Given a lift, the users needed; given users, the lift; given both, the power.

    With neither, the plan's `expected_lift` is the lift. Failing that its `users` are the users,
    or else those who enter in its `days`.
    """
    if not 0.5 <= power <= 0.999:
        raise InputError(f"the power is {power:g}: give a share from 0.5 to 0.999, such as 0.8")
    setting, plan = Setting.of(definition, population, daily_users, start), definition.plan
    by_days = Course(setting.rules, setting.pace) if setting.pace and not plan.users else None
    if lift is None and users is None:
        lift, users = plan.expected_lift, plan.users if plan.expected_lift is None else None
    if lift is not None:
        setting.check_lift(lift)
        users = users or _Calculator(setting, lift).users_needed(power)
    if users is not None:
        course = setting.course_for(users)
    elif by_days:
        course, users = by_days, by_days.users
    else:
        raise InputError(
            "give --lift for the users that it needs, --users for the lift, or --daily-users "
            "for the lift that the plan's days can find"
        )
    days = course.days if course is by_days else setting.days_for(users)
    if days > _CENTURY:
        raise InputError(
            f"{users:,} users would take over a century to enter at {course.pace:g} a day: "
            "plan for a larger lift or wider margins"
        )
    calculator = _Calculator(setting, lift or lift_found(setting, users, days, power))
    powers = calculator.powers_on(course) if course is by_days else calculator.powers_with(users)
    judged = zip(setting.rules.judged, powers, strict=True)
    return Sizing(
        source=population.source,
        design=definition.design,
        alpha=setting.rules.alpha,
        lift=calculator.lift,
        users=users,
        sized_by="days" if course is by_days else "users",
        arms={arm: round(users * share) for arm, share in setting.rules.weights.items()},
        power=math.prod(powers),
        metrics=[_requirement(calculator, criterion, power, has) for criterion, has in judged],
        start=setting.start,
        daily_users=setting.pace,
        weeks=(course.last_look - setting.start) / DAY / 7 if setting.pace else None,
        verdict_by=course.last_look if setting.pace else None,
        last_look=_last_look(calculator, course) if setting.pace else None,
        by_days=_by_days(setting, by_days, power) if by_days else None,
    )


def lift_found(setting: Setting, users: int, days: float, power: float) -> float:
    """The smallest improvement in the primary metric that these users show with that power."""
    if (found := _detectable(setting, users, days, power)) is None:
        raise InputError(
            f"{users:,} users are too few to judge {setting.rules.primary.metric} at any lift with "
            "these weights: give --lift to see how many are needed"
        )
    return found


def _detectable(setting: Setting, users: int, days: float, power: float) -> float | None:
    if not _bearable(setting, setting.rules.primary, users):
        return None
    return detectable_lift(setting.rules, setting.primary, users, days, power)


def _bearable(setting: Setting, criterion: Criterion, users: float) -> bool:
    """Whether the verdict would accept a normal approximation at this size."""
    spread = setting.spreads[criterion.metric]
    in_control, in_arm = spread.in_arms(setting.rules, users)
    return (
        min(in_control, in_arm) >= FEW_USERS
        and abs(difference_skewness(spread.skewness, in_control, in_arm)) < _PLANNED_SKEWNESS
    )


def _fewest(enough: Callable[[float], bool]) -> int | None:
    found = smallest(enough, 2, MAX_USERS)
    # Not a user more for the bisection's own error.
    return None if found is None else math.ceil(found * (1 - 1e-8))


def _requirement(
    calculator: _Calculator, criterion: Criterion, wanted: float, power: float
) -> Requirement:
    setting = calculator.setting
    spread, primary = setting.spreads[criterion.metric], criterion is setting.rules.primary
    needed = calculator.users_for(criterion, wanted)
    reason = None
    if not _bearable(setting, criterion, needed - 2):
        reason = "fewer users in the smaller arm would be too few for a fair test"
    return Requirement(
        metric=criterion.metric,
        role="primary" if primary else "guardrail",
        baseline=spread.counted if setting.rules.paired else spread.mean,
        sd=math.sqrt(spread.variance),
        margin=None if primary else criterion.margin,
        absolute=criterion.absolute and not primary,
        users=needed,
        reason=reason,
        power=power,
    )


def _last_look(calculator: _Calculator, course: Course) -> LastLook:
    return LastLook(
        days=course.days,
        users=course.users,
        power=math.prod(calculator.powers_on(course)),
        cut_short_by=course.cut_short_by,
    )


def _by_days(setting: Setting, course: Course, power: float) -> ByDays | None:
    if (lift := _detectable(setting, course.users, course.days, power)) is None:
        return None
    return ByDays(days=course.days, users=course.users, lift=lift, verdict_by=course.last_look)
