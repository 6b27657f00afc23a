"""What the verdict may ask of the data. SQL answers for a real test, arrays for a simulated one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Literal

from armwise.metrics.amounts import Worth
from armwise.metrics.items import Favoured
from armwise.results.record import Folds
from armwise.stats import Moments
from armwise.stats.moments import Floats

ByArm = Mapping[str, Moments]
# From one moment, and before another.
Period = tuple[datetime, datetime]
UserKind = Literal["seen in two arms", "most active"]

FOLDS = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Subset:
    """Some of the users, and some of their events. By default, all of both."""

    entered_after: datetime | None = None
    entered_by: datetime | None = None
    without_entrants_of: tuple[Period, ...] = ()
    without_events_of: tuple[Period, ...] = ()
    # Only the events from this long after a user's entry, and before this long.
    ages: tuple[timedelta, timedelta] | None = None
    # Leaves out the events under ids that were joined to a user only after they entered.
    without_later_ids: bool = False
    # What each order that has no amount is taken to be worth. By default, nothing.
    missing_amounts: Worth | None = None
    # Whose diversity the items with no category are taken to favour. By default they are left out.
    uncategorised: Favoured | None = None
    # No doubt asks for these; the systematic error does.
    without_users: UserKind | None = None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Users by arm, and the moments of the judged metrics by arm."""

    at: datetime
    users: Mapping[str, int]
    metrics: Mapping[str, ByArm]

    @property
    def total(self) -> int:
        """Users in all arms."""
        return sum(self.users.values())

    def moments(self, metric: str, arm: str) -> Moments:
        """Empty where the snapshot has none."""
        return self.metrics.get(metric, {}).get(arm) or Moments.empty()


@dataclass(frozen=True, slots=True)
class EntryDay:
    """The users who entered on one day in UTC."""

    day: date
    users: int
    # How much of the day had passed at their entry, on average.
    time_of_day: float = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class DailyCounts:
    """The events of one type that a judged metric counts."""

    event_type: str
    # They count from this many days after a user's entry, and before this many.
    ages: tuple[float, float]
    first_day: date
    # Arm -> events by [days from `first_day`, days from the day of their user's entry].
    # An extreme user's events are scaled down to the limit on counts.
    events: Mapping[str, Floats]
    # Σn² ÷ Σn of the users' limited counts: how much more they vary than lone events would.
    clustering: float = 1


@dataclass(frozen=True, slots=True)
class Orders:
    """How many orders have a value, and by currency those that no rate converts."""

    total: int = 0
    unconverted: Mapping[str, int] = field(default_factory=dict)


class Observations(ABC):
    """An experiment as it was known at one moment. The defaults are those of a faultless log."""

    at: datetime

    @abstractmethod
    def users(self, subset: Subset) -> Mapping[str, int]:
        """How many entered each arm."""

    @abstractmethod
    def entry_days(self) -> Sequence[EntryDay]:
        """Each day on which anyone entered, in order."""

    @abstractmethod
    def measure(self, metrics: Sequence[str], subset: Subset) -> Mapping[str, ByArm]:
        """Judged metrics, with extreme users limited. A window that is open counts as it stands."""

    def folds(self, subset: Subset) -> Mapping[str, Folds]:
        """The primary metric of each arm, in `FOLDS` groups of users that never change."""
        return {}

    def refund_wait(self) -> timedelta:
        """How old an order must be until the refunds still to come hardly matter."""
        return timedelta()

    def daily_counts(self) -> Sequence[DailyCounts]:
        """The events behind the judged metrics, the primary one's first."""
        return ()

    def fallbacks(self, subset: Subset) -> ByArm:
        """The share of each arm's requests that fell back."""
        return {}

    def sign_ins(self, subset: Subset) -> ByArm:
        """The share of each arm's non-buyers who signed in after they entered."""
        return {}

    def places(self, subset: Subset) -> Moments:
        """Under interleaving: the treatment's share of the places less the control's, by 1/rank."""
        return Moments.empty()

    def missing_amounts(self, subset: Subset) -> ByArm:
        """The share of each arm's orders that have no amount."""
        return {}

    def categorised(self, subset: Subset) -> ByArm:
        """Where diversity is judged: the share of each arm's shown items that have a category."""
        return {}

    def orders(self, subset: Subset) -> Orders:
        """The orders in the users' windows."""
        return Orders()
