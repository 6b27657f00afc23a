"""Cuts by the arm that a user has in another experiment."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from armwise.metrics.metric import Metric
from armwise.metrics.parts import tallies_of
from armwise.metrics.quantities import sql_text
from armwise.model.definition import MAX_ARMS
from armwise.queries.moments import Chosen, Groups, Measured
from armwise.queries.person_rows import Tables, column_of
from armwise.queries.run import Run
from armwise.queries.study import made_of
from armwise.reporting.breakdowns.cuts import Columns, Kind, People
from armwise.reporting.question import EXPERIMENT
from armwise.stats import sample_ratio
from armwise.stats.contrasts import FEW_USERS
from armwise.verdict import Subset

_MOST_SEARCHED = 40


@dataclass(frozen=True)
class OtherTestCut:
    """`column` of `rows` numbers the other test's `arms`. Users outside it are in no part."""

    key: str
    arms: Sequence[str]
    rows: Chosen
    column: str
    # How many of our users are in each of its arms.
    users: Sequence[int]
    # Our arms differ in how many of their users go on to enter it.
    lopsided: bool
    kind: Kind | None = "interaction"

    @property
    def by(self) -> str:
        """Its name."""
        return EXPERIMENT + self.key

    @property
    def can_be_compared(self) -> bool:
        """Whether two of its arms have enough of our users."""
        return sum(users >= 2 * FEW_USERS for users in self.users) > 1

    def measure(
        self, people: People, metrics: Sequence[Metric], *, limited: bool = False
    ) -> dict[str, Measured]:
        """The users of each of its arms."""
        groups, end = Groups(self.column), people.scope.end
        found = self.rows.measure(metrics, groups, limited=limited, mature_by=end)
        return {arm: found[number] for number, arm in enumerate(self.arms) if number in found}

    def describes(self, metric: Metric, part: Measured) -> bool:
        """Its arms are drawn at random, but ours may decide who gets there."""
        return self.lopsided

    def columns(self, people: People, metrics: Sequence[Metric]) -> Columns:
        """Each user's arm there."""
        names = " ".join(f"WHEN {n} THEN {sql_text(arm)}" for n, arm in enumerate(self.arms))
        return Columns(self.rows, {self.by: f"CASE {self.column} {names} END"})


class OtherTests:
    """The other experiments that the log's exposures name."""

    def __init__(self, people: People) -> None:
        self._people, self._study = people, people.users.study
        exposures = defaultdict[str, Counter[str]](Counter)
        for one in self._study.named_arms:
            if one.experiment != people.scope.key:
                exposures[one.experiment][one.arm] += one.exposures
        # The largest first.
        self.keys = sorted(exposures, key=lambda key: (-exposures[key].total(), key))
        self._arms = {
            key: sorted(arm for arm, _ in arms.most_common(MAX_ARMS))
            for key, arms in exposures.items()
        }
        self._searched = sorted(self.keys[:_MOST_SEARCHED])

    def searched(self, metrics: Sequence[Metric]) -> list[OtherTestCut]:
        """A cut for each of the largest, in which these metrics can be measured."""
        return self._cuts(self._searched, metrics) if self._searched else []

    def cut(self, key: str, metrics: Sequence[Metric]) -> OtherTestCut:
        """That of any one of them."""
        keys = self._searched if key in self._searched else [key]
        return self._cuts(keys, metrics)[keys.index(key)]

    def _cuts(self, keys: Sequence[str], metrics: Sequence[Metric]) -> list[OtherTestCut]:
        people, others = self._people, {key: self._arms[key] for key in keys}
        run = people.everyone.run.using(self._arms_in(others), others=others)
        table = run.keep("in_other_arms", columns=list(map(column_of, tallies_of(metrics))))
        there, here = [Counter[int]() for _ in keys], [Counter[str]() for _ in keys]
        for row in run.using({"in_other_arms": table}).rows("overlaps"):
            there[row["other"]][row["other_arm"]] += row["users"]
            here[row["other"]][people.scope.arms[row["arm"]]] += row["users"]
        rows, entered = people.everyone.over(table), people.users.now.users(Subset())
        return [
            OtherTestCut(
                key,
                others[key],
                rows,
                f"other_{number}",
                list(there[number].values()),
                lopsided=not sample_ratio(here[number], entered).ok,
            )
            for number, key in enumerate(keys)
        ]

    def _arms_in(self, others: Mapping[str, Sequence[str]]) -> Tables:
        """Only those of the tests that every report searches are stored."""

        def make(run: Run) -> Tables:
            return {"other_arms": run.using(others=others, most_arms=MAX_ARMS)["other_arms"]}

        if list(others) == self._searched:
            return self._study.per_person(f"arms in {others}", make)
        return made_of(self._study.whole, make)
