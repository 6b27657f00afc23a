"""What policies would have earned on a log."""

from typing import Literal

import msgspec

from armwise.results.effects import Interval

Unit = Literal["user", "request", "row"]


class RewardEstimate(msgspec.Struct, frozen=True, kw_only=True):
    """A mean reward per item shown, or a difference of two."""

    value: float
    se: float
    interval: Interval


class Weights(msgspec.Struct, frozen=True, kw_only=True):
    """The effective sample size (Σw)² ÷ Σw², in rows, and the mean and largest weight."""

    ess: float
    mean: float
    max: float


class PolicyValue(msgspec.Struct, frozen=True, kw_only=True):
    """One policy's estimates, or in `reason` why the log cannot judge it."""

    ips: RewardEstimate | None = None
    snips: RewardEstimate | None = None
    dr: RewardEstimate | None = None
    # The doubly robust estimate less the reference's, on the same rows.
    gain: RewardEstimate | None = None
    weights: Weights | None = None
    reason: str | None = None


class PolicyReport(msgspec.Struct, frozen=True, kw_only=True):
    """The policies asked for, after the reference: what was live."""

    source: str
    reward: str
    rows: int
    # What the intervals take to be independent, and how many of them there are.
    unit: Unit
    units: int
    alpha: float
    reference: str
    policies: dict[str, PolicyValue]
    notes: list[str]
