"""What `armwise plan` and `armwise simulate` print. Their JSON is these types."""

from datetime import datetime
from typing import Literal

import msgspec

from armwise.model.definition import Design
from armwise.results.decision import Rule, Verdict
from armwise.results.effects import Band


class Requirement(msgspec.Struct, frozen=True, kw_only=True):
    """What one metric asks of the experiment."""

    metric: str
    role: Literal["primary", "guardrail"]
    # For a preference, the share of users who give any credit.
    baseline: float
    # Per user, after CUPED where there is history.
    sd: float
    # A share of the baseline, or milliseconds where `absolute`.
    margin: float | None = None
    absolute: bool = False
    # In all arms together, for this metric alone to reach the power asked for.
    users: int
    # What set `users`, where it was not power.
    reason: str | None = None
    # At the users of the whole plan.
    power: float


class LastLook(msgspec.Struct, frozen=True, kw_only=True):
    """What the last look has. It takes whole days of entrants, and at least a week of them."""

    days: float
    users: int
    power: float
    # What ends the entry before the plan has its users or days.
    cut_short_by: Literal["longest_plan", "stop"] | None


class ByDays(msgspec.Struct, frozen=True, kw_only=True):
    """What the plan's `days` can find, as it has no `users`."""

    days: float
    users: int
    lift: float
    verdict_by: datetime


class Sizing(msgspec.Struct, frozen=True, kw_only=True):
    """How large and how long an experiment must be."""

    source: str
    design: Design
    alpha: float
    # For interleaving, a preference.
    lift: float
    # The value for `plan.users`, unless the plan's days set the size.
    users: int
    sized_by: Literal["users", "days"]
    arms: dict[str, int]
    # The chance of `ship` if the lift is true and no guardrail moves.
    power: float
    metrics: list[Requirement]
    start: datetime
    # These are None where it is not known how fast users come.
    daily_users: float | None
    weeks: float | None
    verdict_by: datetime | None
    last_look: LastLook | None
    by_days: ByDays | None


class Scenario(msgspec.Struct, frozen=True, kw_only=True):
    """How the runs with one true lift ended."""

    lift: float
    verdicts: dict[Verdict, float]
    median_users: int
    median_days: float
    # The lift seen once all users are in. None where the control often has nothing to lift.
    band: Band | None
    # The median among the runs that shipped, which are the lucky ones.
    lift_when_shipped: float | None
    # The median of the forecasts that those runs' reports would lead with.
    forecast_when_shipped: float | None


class Simulation(msgspec.Struct, frozen=True, kw_only=True):
    """A definition run many times, with identical arms and with one that is better."""

    experiment: str
    design: Design
    primary: str
    # The treatment that has the lift.
    arm: str
    rule: Rule
    alpha: float
    source: str
    runs: int
    seed: int
    users: int
    daily_users: float
    # The days of entrants that the last look takes.
    days: float
    false_positive_rate: float
    power: float
    identical: Scenario
    lifted: Scenario
