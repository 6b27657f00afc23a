"""Other ways to measure the same users. Doubts and the systematic error are both made of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from armwise.metrics.amounts import Worth
from armwise.metrics.items import Favoured
from armwise.verdict.observations import ByArm, Observations, Period, Subset, UserKind
from armwise.verdict.rules import Criterion, Rules

# Days in doubt touch nearly all long windows. Up to this share of one, they cost only their events.
_LONG_WINDOW, _SMALL_PART = timedelta(days=10), 0.2


@dataclass(frozen=True, slots=True, kw_only=True)
class Variation:
    """What is left out or allowed for. By default, nothing."""

    # In words that follow "the effect".
    choice: str = ""
    entered_after: datetime | None = None
    ages: tuple[timedelta, timedelta] | None = None
    doubtful_days: tuple[Period, ...] = ()
    without_later_ids: bool = False
    missing_amounts: Worth | None = None
    uncategorised: Favoured | None = None
    without_users: UserKind | None = None
    # Arm -> what its primary metric is multiplied by.
    factors: Mapping[str, float] = field(default_factory=dict)

    def measure(
        self, rules: Rules, observed: Observations, cutoffs: Mapping[str, datetime | None]
    ) -> dict[str, ByArm]:
        """The metrics that `cutoffs` names, each on the users who had entered by its cutoff."""
        by_subset: dict[Subset, dict[str, None]] = {}
        for criterion in rules.judged:
            if criterion.metric in cutoffs:
                subset = self.subset(criterion, cutoffs[criterion.metric])
                by_subset.setdefault(subset, {})[criterion.metric] = None
        found: dict[str, ByArm] = {}
        for subset, metrics in by_subset.items():
            found |= observed.measure(list(metrics), subset)
        if self.factors:
            arms = found[rules.primary.metric].items()
            found[rules.primary.metric] = {a: m.scaled(self.factors.get(a, 1)) for a, m in arms}
        return found

    def subset(
        self, criterion: Criterion, cutoff: datetime | None, *, everyone: bool = False
    ) -> Subset:
        """The users and events that it leaves to a metric. With `everyone`, doubts drop no user."""
        subset = Subset(
            entered_after=self.entered_after,
            entered_by=cutoff,
            ages=self.ages,
            without_later_ids=self.without_later_ids,
            missing_amounts=self.missing_amounts,
            uncategorised=self.uncategorised,
            without_users=self.without_users,
        )
        days = tuple(sorted(set(self.doubtful_days)))
        length = sum((end - start for start, end in days), timedelta())
        long = criterion.period >= _LONG_WINDOW and not criterion.mature_only
        if everyone or (long and length <= _SMALL_PART * criterion.period):
            return replace(subset, without_events_of=days)
        touching = tuple((start - criterion.period, end) for start, end in days)
        return replace(subset, without_entrants_of=touching)


def together(variations: Sequence[Variation]) -> Variation:
    """Several doubts' variations at once, as two faults may each explain half of an effect."""
    return Variation(
        doubtful_days=tuple(days for one in variations for days in one.doubtful_days),
        without_later_ids=any(one.without_later_ids for one in variations),
        missing_amounts=next(filter(None, (one.missing_amounts for one in variations)), None),
        uncategorised=next(filter(None, (one.uncategorised for one in variations)), None),
        factors={arm: factor for one in variations for arm, factor in one.factors.items()},
    )
