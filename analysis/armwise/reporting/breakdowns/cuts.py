"""A cut divides a test into parts, each known by a value. In every part the user stays the unit."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal, Protocol

from armwise.metrics.metric import Metric
from armwise.metrics.parts import tallies_of
from armwise.model.experiment import Experiment
from armwise.queries.moments import Choice, Chosen, Measured, choose
from armwise.queries.person_rows import WantedTallies, tally
from armwise.queries.study import Tallied, made_of

NONE, OTHER = "(none)", "(other)"
# In each part of a cut of lists, beside the metrics: how much of it a user was shown.
SEEN = "lists seen"

Kind = Literal["placement", "segment", "interaction"]


class People(ExitStack):
    """Everyone's rows. Tallies that the report did not make are made when they are asked for."""

    def __init__(self, users: Tallied, experiment: Experiment) -> None:
        super().__init__()
        self.users, self.scope, self.experiment = users, users.scope, experiment
        self.everyone = self.enter_context(users.choose())
        self._made = [(users.rows.wanted, self.everyone)]

    def having(self, metrics: Sequence[Metric]) -> Chosen:
        """Rows on which these metrics can be measured."""
        samples = [metric.sample for metric in metrics if metric.statistic == "quantile"]
        needed = WantedTallies.of(tallies_of(metrics), samples)
        for wanted, chosen in self._made:
            if all(set(a) <= set(b) for a, b in zip(needed.columns, wanted.columns, strict=True)):
                return chosen
        study = self.users.study
        # Not through `study.per_person`, or one question would have all stored rows written anew.
        rows = tally(study.run, needed, lambda _, make: made_of(study.whole, make))
        chosen = self.enter_context(choose(study.run, self.scope, rows, Choice()))
        self._made.append((needed, chosen))
        return chosen


@dataclass(frozen=True)
class Columns:
    """Columns for a table of users: by name, SQL over some rows."""

    rows: Chosen
    sql: dict[str, str]


class Cut(Protocol):
    """One way to divide a test."""

    @property
    def by(self) -> str:
        """Its name."""

    @property
    def kind(self) -> Kind | None:
        """What a finding in it is called. None if the report does not look there by itself."""

    def measure(
        self, people: People, metrics: Sequence[Metric], *, limited: bool = False
    ) -> dict[str, Measured]:
        """By value, in the order in which they are shown."""

    def describes(self, metric: Metric, part: Measured) -> bool:
        """Whether the arm itself can change what falls into a part."""

    def columns(self, people: People, metrics: Sequence[Metric]) -> Columns:
        """What it takes to measure the same from a table of users."""


def in_reading_order(found: dict[str, Measured]) -> dict[str, Measured]:
    """By name, with the two catch-alls last."""
    return {value: found[value] for value in sorted(found, key=lambda v: (v in (NONE, OTHER), v))}


def parts_columns(people: People, rows: Chosen, metrics: Sequence[Metric]) -> dict[str, str]:
    """A mean is one column, and a ratio two. A quantile or coverage has no parts by user."""
    found, arms = {}, people.experiment.arms
    with_lists = ", ".join(str(number) for number, arm in enumerate(arms) if not arm.holdout)
    for metric in (one for one in metrics if one.statistic in ("ratio", "root")):
        parts = rows.variables(metric, people.scope.end)
        for part, sql in parts.items():
            suffix = f"_{part}" if "denom" in parts else f"_{part}".removeprefix("_numer")
            of_lists = f"CASE WHEN arm IN ({with_lists or 'NULL'}) THEN {sql} END"
            found[metric.name + suffix] = of_lists if metric.of_slates else sql
    return found
