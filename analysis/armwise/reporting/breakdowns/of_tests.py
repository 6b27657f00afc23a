"""Cuts by the arm that a user has in another experiment."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from armwise.metrics.metric import Metric
from armwise.metrics.parts import tallies_of
from armwise.queries.moments import Chosen, Groups, Measured
from armwise.queries.person_rows import column_of
from armwise.queries.run import Run
from armwise.reporting.breakdowns.cuts import Columns, Kind, People, in_reading_order
from armwise.reporting.question import EXPERIMENT
from armwise.stats import sample_ratio
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict import Subset


@dataclass(frozen=True)
class OtherTestCut:
    """`column` of `rows` has the other arm. Users who were not in that test are in no part."""

    by: str
    rows: Chosen
    column: str
    # Our arms differ in how many of their users go on to enter it.
    lopsided: bool
    kind: Kind | None = "interaction"

    def measure(
        self, people: People, metrics: Sequence[Metric], *, limited: bool = False
    ) -> dict[str, Measured]:
        """The users of each of its arms."""
        groups, end = Groups(self.column), people.scope.end
        found = self.rows.measure(metrics, groups, limited=limited, mature_by=end)
        return in_reading_order({arm: part for arm, part in found.items() if arm is not None})

    def describes(self, metric: Metric, part: Measured) -> bool:
        """Its arms are drawn at random, but ours may decide who gets there."""
        return self.lopsided

    def columns(self, people: People, metrics: Sequence[Metric]) -> Columns:
        """Each user's arm there."""
        return Columns(self.rows, {self.by: self.column})


class OtherTests:
    """The other experiments that this one's users were in."""

    def __init__(self, people: People) -> None:
        self._people = people
        # By experiment: how many of our users it has in each of its arms, and in each of ours.
        self._there = defaultdict[str, Counter[str]](Counter)
        self._here = defaultdict[str, Counter[str]](Counter)
        study = people.users.study
        if any(one.experiment != people.scope.key for one in study.named_arms):
            for row in self._run.rows("overlaps"):
                self._there[row["experiment"]][row["other_arm"]] += row["users"]
                self._here[row["experiment"]][people.scope.arms[row["arm"]]] += row["users"]

    @property
    def keys(self) -> list[str]:
        """Those that share the most users first."""
        return sorted(self._there, key=lambda key: (-self._there[key].total(), key))

    def can_be_compared(self, key: str) -> bool:
        """Whether two of its arms have enough of our users."""
        return sum(users >= 2 * FEW_USERS for users in self._there[key].values()) > 1

    def cuts(self, keys: Sequence[str], metrics: Sequence[Metric]) -> list[OtherTestCut]:
        """A cut for each, in which these metrics can be measured."""
        if not keys:
            return []
        columns = list(map(column_of, tallies_of(metrics)))
        table = self._run.keep("in_other_arms", experiments=keys, columns=columns)
        rows = self._people.everyone.over(table)
        entered = self._people.users.now.users(Subset())
        return [
            OtherTestCut(
                EXPERIMENT + key, rows, f"other_{n}", not sample_ratio(self._here[key], entered).ok
            )
            for n, key in enumerate(keys)
        ]

    @cached_property
    def _run(self) -> Run:
        study = self._people.users.study
        arms = study.per_person("other arms", lambda run: {"other_arms": run["other_arms"]})
        return self._people.everyone.run.using(arms)
