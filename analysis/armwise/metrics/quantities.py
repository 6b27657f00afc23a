"""The numbers that one user can have, from which metrics are declared. Their SQL is portable."""

from dataclasses import dataclass, replace
from typing import Literal

# Time is in microseconds in all SQL, so that no time zone or engine can bend it.
DAY = 86_400_000_000

# Steps of armwise/queries/graph.py, which gives their columns. A step that is named for a type of
# event has all of that type's fields too.
Rows = Literal[
    "actions",
    "activity",
    "by_category",
    "clicked",
    "clicks",
    "conversions",
    "credits",
    "exposures",
    "identifies",
    "lines",
    "places",
    "predictions",
    "ratings",
    "refunds",
    "scores",
    "slates",
    "surveys",
    "traits",
    "visits",
]


@dataclass(frozen=True)
class Tally:
    """An aggregate over one user's rows. With no rows it is 0."""

    rows: Rows
    how: Literal["count", "any", "sum", "distinct"] = "count"
    value: str = "1"
    where: str = "TRUE"
    # The user's window; the 14 days before their entry; any time before it; any time from it on.
    period: Literal["window", "history", "before", "after"] = "window"
    # The most that it can be.
    cap: float | None = None

    @property
    def follows_entry(self) -> bool:
        """Whether it is of what the user did in the experiment."""
        return self.period in ("window", "after")

    @property
    def is_money(self) -> bool:
        """Whether it adds up the amounts of orders in the experiment."""
        adds_amounts = (self.rows, self.how, self.value) == ("conversions", "sum", "net")
        return adds_amounts and self.follows_entry

    @property
    def with_amount(self) -> "Tally":
        """For a tally of orders: the count of those that have a part in money."""
        return Tally(self.rows, where=f"({self.where}) AND net IS NOT NULL", period=self.period)

    @property
    def without_amount(self) -> "Tally":
        """For a tally of orders: the count of those that came with no amount."""
        return Tally(self.rows, where=f"({self.where}) AND value IS NULL", period=self.period)


@dataclass(frozen=True)
class Formula:
    """SQL over other quantities of the same user, which it names {0}, {1} and so on."""

    sql: str
    parts: tuple["Quantity", ...]


@dataclass(frozen=True)
class Pooled:
    """One number for all the users who are compared, whatever their arm. Nulls are left out."""

    of: "Quantity"
    # Their sum, their fifth-largest value, or the quantile at a level.
    how: Literal["sum", "fifth-largest"] | float = "sum"


Quantity = Tally | Formula | Pooled


def formula(sql: str, *parts: Quantity) -> Formula:
    """A formula over the parts, in order."""
    return Formula(sql, parts)


def per(total: Quantity, count: Quantity) -> Formula:
    """One quantity divided by another; null where that is 0."""
    return formula("CAST({0} AS DOUBLE) / NULLIF({1}, 0)", total, count)


def in_history(quantity: Quantity) -> Quantity:
    """The same quantity over the days before the user's exposure."""
    if isinstance(quantity, Tally):
        return replace(quantity, period="history")
    if isinstance(quantity, Formula):
        return Formula(quantity.sql, tuple(map(in_history, quantity.parts)))
    return quantity


def tallies_in(quantity: Quantity) -> list[Tally]:
    """The tallies that a quantity rests on."""
    if isinstance(quantity, Tally):
        return [quantity]
    parts = quantity.parts if isinstance(quantity, Formula) else (quantity.of,)
    return [tally for part in parts for tally in tallies_in(part)]


def sql_text(value: str) -> str:
    """SQL for a text. This is the only way in which users' words enter a query."""
    pieces = ["'" + piece.replace("'", "''") + "'" for piece in value.split("\0")]
    return pieces[0] if len(pieces) == 1 else f"({' || CHR(0) || '.join(pieces)})"


def sql_field(column: str, name: str) -> str:
    """SQL for one field of a JSON column, as text. A dot in the name reaches into an object."""
    return f"JSON_EXTRACT_STRING({column}, {sql_text('$.' + name)})"


# What `sql_field` can name: no character that has a meaning in a JSON path, but for the dot.
FIELD_NAME = r'^[^.\[\]"\\*\x00-\x1f]+(\.[^.\[\]"\\*\x00-\x1f]+)*$(?!\n)'
