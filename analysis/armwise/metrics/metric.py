"""The form in which a metric is declared."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from armwise.metrics.quantities import Quantity, Tally

Unit = Literal["share", "number", "money", "ms"]
Better = Literal["higher", "lower"]
Family = Literal["online", "retention", "offline", "service"]


@dataclass(frozen=True)
class Need:
    """Something that the app must send: an event of which one of the conditions holds."""

    send: str
    # (event type, SQL over its fields). `ours` is true of an event that names the experiment.
    any_of: tuple[tuple[str, str], ...]
    # While one of these is not met, there is no point in asking for this one.
    after: tuple["Need", ...] = dataclasses.field(default=(), compare=False, repr=False)
    # The field that an analyst's filter reads, if that is what it stands for.
    field: str | None = None


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a reader, and the statistics, must know of a metric."""

    name: str
    about: str
    unit: Unit = "number"
    better: Better = "higher"
    family: Family = "online"
    # Each user is 0 or 1, so exact tests apply at small counts.
    binary: bool = False
    # It can be neither the primary metric nor a guardrail.
    describes: bool = False


@dataclass(frozen=True, kw_only=True)
class Metric(Description):
    """Per arm, the sum of the users' numerators over the sum of their denominators."""

    numerator: Quantity
    # None counts each user once.
    denominator: Quantity | None = None
    # Only users for whom this is above 0 count. None counts all.
    among: Quantity | None = None
    needs: tuple[Need, ...] = ()
    # It is about the experiment's own lists, which a holdout arm and the past do not have.
    of_slates: bool = False
    # What CUPED adjusts by. "itself" is the same metric before exposure, but clicks for slates.
    covariate: Quantity | Literal["itself"] | None = "itself"
    # Days from exposure until the value is known. Set, it also leaves immature users out.
    period_days: float | None = None
    # With `period_days`: the days from exposure until events begin to count.
    first_day: int = 0
    # "root" is the ratio's square root. The last three are no ratios, and have their own queries.
    statistic: Literal["ratio", "root", "quantile", "coverage", "gini"] = "ratio"
    # Of a quantile.
    level: float = 0.95

    @property
    def sample(self) -> Tally:
        """For a quantile, the tally whose rows and value it is taken over."""
        assert isinstance(self.numerator, Tally)
        return self.numerator
