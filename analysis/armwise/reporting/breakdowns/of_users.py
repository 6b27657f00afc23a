"""Cuts by what was true of a user when they entered, which no arm can change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from armwise.metrics.metric import Metric
from armwise.metrics.quantities import DAY, Tally, formula, sql_field, sql_text
from armwise.queries.moments import Chosen, Groups, Measured
from armwise.queries.scope import moment
from armwise.reporting.breakdowns.cuts import NONE, OTHER, Columns, Kind, People, in_reading_order

MOST_VALUES = 10
# What a user did in the last half hour before they entered is part of the same visit.
_EARLIER_VISIT = f"age < -{DAY // 48}"
CAME_BEFORE = Metric(
    name="came before",
    about="",
    numerator=formula(
        "{0} + {1} + {2}",
        *(
            Tally(rows, "any", where=_EARLIER_VISIT, period="history")
            for rows in ("activity", "slates", "actions")
        ),
    ),
    covariate=None,
)


@dataclass(frozen=True)
class UserCut:
    """`key` is SQL over a user's row, and `label` names what it gives."""

    by: str
    key: str
    kind: Kind | None = "segment"
    label: Callable[[Any], str] = str
    # The key as it stands in a table of users, if that is not the same.
    column: str | None = None

    def measure(
        self, people: People, metrics: Sequence[Metric], *, limited: bool = False
    ) -> dict[str, Measured]:
        """The users with each value."""
        groups, end = Groups(self.key), people.scope.end
        found = people.everyone.measure(metrics, groups, limited=limited, mature_by=end)
        return in_reading_order({self.label(key): part for key, part in found.items()})

    def describes(self, metric: Metric, part: Measured) -> bool:
        """Never."""
        return False

    def columns(self, people: People, metrics: Sequence[Metric]) -> Columns:
        """Each user's value."""
        return Columns(people.everyone, {self.by: self.column or self.key})


def by_attribute(everyone: Chosen, by: str, name: str) -> UserCut | None:
    """An attribute's commonest values at the first exposure. None if nobody has it."""
    column = sql_field("attributes", name)
    rows = everyone.run.rows("commonest", column=column, limit=MOST_VALUES)
    if not rows:
        return None
    common = ", ".join(sql_text(row["value"]) for row in rows)
    key = f"CASE WHEN {column} IS NULL THEN '{NONE}' WHEN {column} IN ({common}) THEN {column}"
    return UserCut(by, f"{key} ELSE '{OTHER}' END", column=column)


def by_nothing(by: str) -> UserCut:
    """A segment for which no user has a value yet."""
    return UserCut(by, f"'{NONE}'", column="CAST(NULL AS VARCHAR)")


def by_returning(everyone: Chosen) -> UserCut:
    """New users, and those who had been there in the days before."""
    came = everyone.sql(CAME_BEFORE.numerator)
    return UserCut("returning", f"CASE WHEN {came} > 0 THEN 'returning' ELSE 'new' END")


def by_week() -> UserCut:
    """The week in which a user entered, known by its Monday."""
    # The days of 1970 began on a Thursday.
    monday = f"entered - (entered + {3 * DAY}) % {7 * DAY}"
    day = f"CAST(({monday}) / {DAY} AS INTEGER)"
    column = f"CAST(DATE '1970-01-01' + {day} AS VARCHAR)"
    return UserCut("week", monday, None, lambda at: moment(at).date().isoformat(), column)
