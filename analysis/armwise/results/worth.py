"""What an arm is worth in revenue."""

from datetime import datetime

import msgspec

from armwise.results.effects import Interval

DAYS = 30


class Gain(msgspec.Struct, frozen=True, kw_only=True):
    """Money for 30 days at full traffic: a test's forecast, or what a holdback has measured."""

    revenue: float
    revenue_ci: Interval
    # What the same people bring in for 30 days with the control, and the change in that.
    baseline: float
    lift: float
    # The days from which the baseline was taken, and the share of all users that then took part.
    start: datetime
    end: datetime
    traffic: float
    # "All users" are only those whom `targeting` admits.
    targeted: bool = False
    # What else the reader must know of this figure, as sentences.
    caveats: list[str] = []


class Worth(msgspec.Struct, frozen=True, kw_only=True):
    """One arm's. `reason` says why there is no `gain`."""

    gain: Gain | None = None
    reason: str | None = None
    # When it was shipped, unless that was taken back.
    shipped: datetime | None = None
