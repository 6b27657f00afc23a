"""What a SQL engine must offer."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from armwise.model.events import EVENT_TYPES
from armwise.queries.source import EventLog, Limits, Span

# The event's own names for these are reserved words.
SQL_NAMES = {"user": "user_id", "order": "order_id"}
COMMON_FIELDS = ("user", "id", "time", "received")


def own_fields(kind: str) -> list[str]:
    """The fields of an event type beyond the common ones."""
    return [name for name in EVENT_TYPES[kind].__struct_fields__ if name not in COMMON_FIELDS]


def sql_fields(kind: str) -> list[str]:
    """The same as `own_fields`, by their names in SQL."""
    return [SQL_NAMES.get(name, name) for name in own_fields(kind)]


@dataclass(frozen=True)
class Result:
    """A table or view. In a step's SQL it prints as its name, and is false if it has no rows."""

    name: str
    # None where they were not counted, as for a view.
    rows: int | None = None

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        return self.rows != 0


# In place of a step that was left out, or that had nothing to do.
NOTHING = Result("", 0)

_numbers = itertools.count()


def new_name(step: str) -> str:
    """A name that no table or view has had."""
    return f"{step}_{next(_numbers)}"


class Engine(Protocol):
    """Runs SQL."""

    # Names its file in sql/engines.
    dialect: str

    def load(self, log: EventLog, spans: Mapping[str, Span]) -> dict[str, Result]:
        """Each type's events, on at least the days that `spans` names.

        They have their fields under their SQL_NAMES, `time` and `received` in microseconds, and a
        `row_id` that is the same at each read.
        """

    def explaining_failures(self) -> AbstractContextManager[None]:
        """Inside it, a failure that the user can mend is an InputError."""

    def hold(self, name: str, rows: pa.Table) -> Result:
        """Keep rows from Arrow as a table."""

    def table(self, name: str, sql: str) -> int:
        """Keep a query's rows under a new name. Gives their number."""

    def view(self, name: str, sql: str) -> None:
        """Name a query, to be run whenever it is read."""

    def drop(self, names: Iterable[str]) -> None:
        """Free tables."""

    def fetch(self, sql: str, *, in_order: bool = False) -> pa.Table:
        """A small result. `in_order` asks that sums add their rows in the order of their table."""


OpenEngine = Callable[[Limits], AbstractContextManager[Engine]]
