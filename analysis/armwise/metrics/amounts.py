"""Orders that came with no amount: how many there are, and what money would be if they had one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from armwise.metrics.catalogue import ORDERS
from armwise.metrics.metric import Metric
from armwise.metrics.parts import limit_of, tallies_of
from armwise.metrics.quantities import (
    Formula,
    Pooled,
    Quantity,
    Tally,
    formula,
    per,
)

# What such an order may have been worth, in words that follow "worth".
Worth = Literal["an average order", "a large order", "the most that a user counts for"]

_LARGE = 0.95


def missing_amounts(judged: Iterable[Metric]) -> Metric:
    """Among the orders that the judged metrics add up, or else among purchases."""
    money = [tally for tally in tallies_of(judged) if tally.is_money]
    if any(tally.period == "after" for tally in money):
        kinds = {t.where if t.period == "after" else f"in_window AND {t.where}" for t in money}
        orders = replace(ORDERS, period="after")
    else:
        kinds, orders = {tally.where for tally in money}, ORDERS
    orders = replace(orders, where=" OR ".join(sorted(kinds)) or orders.where)
    return Metric(
        name="missing amounts",
        about="Share of orders that have no amount",
        numerator=orders.without_amount,
        denominator=orders,
        covariate=None,
    )


def with_missing_amounts(quantity: Quantity, worth: Worth) -> Quantity:
    """The quantity if each such order had that worth. Limits and caps stay where they were."""
    if isinstance(quantity, Formula):
        return Formula(quantity.sql, tuple(with_missing_amounts(p, worth) for p in quantity.parts))
    if not (isinstance(quantity, Tally) and quantity.is_money):
        return quantity
    amount = _amount(quantity, worth)
    whole = formula("{0} + {1} * COALESCE({2}, 0)", quantity, quantity.without_amount, amount)
    return formula(f"LEAST({{0}}, {quantity.cap:.17e})", whole) if quantity.cap else whole


def _amount(money: Tally, worth: Worth) -> Quantity:
    """Over all arms together, and limited, so that one barcode for a price cannot set it."""
    limit = limit_of(money)
    if worth == "an average order":
        return per(Pooled(formula("LEAST({0}, {1})", money, limit)), Pooled(money.with_amount))
    if worth == "a large order":
        return formula("LEAST({0}, {1})", Pooled(per(money, money.with_amount), _LARGE), limit)
    return limit
