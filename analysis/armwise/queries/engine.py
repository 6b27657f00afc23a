"""What a SQL engine must offer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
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


class Engine(Protocol):
    """Runs SQL over one log.

    It starts with a view `log_TYPE` for each event type, with that type's fields under their
    SQL_NAMES, `time` and `received` in microseconds, and a `row_id` that is the same at each read.
    """

    # Names its file in sql/engines.
    dialect: str
    # How many rows the log has of each type that it has at all.
    sizes: dict[str, int]

    def table(self, name: str, sql: str) -> int:
        """Keep a query's rows under a new name. Gives their number."""

    def view(self, name: str, sql: str) -> None:
        """Name a query, to be run whenever it is read."""

    def drop(self, names: Iterable[str]) -> None:
        """Free tables."""

    def fetch(self, sql: str, *, in_order: bool = False) -> pa.Table:
        """A small result. `in_order` asks that sums add their rows in the order of their table."""


# Opens an engine over the days of a log that the spans name.
OpenEngine = Callable[[EventLog, Mapping[str, Span], Limits], AbstractContextManager[Engine]]
