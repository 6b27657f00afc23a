"""A metric on only some of the lists or items, such as `ctr` in the cart."""

from collections.abc import Callable
from dataclasses import replace

from armwise.metrics.catalogue import ALL_CLICKS, ITEMS_SHOWN, ORDERS, OUR_CLICKS, REVENUE
from armwise.metrics.metric import Metric
from armwise.metrics.quantities import Formula, Pooled, Quantity, Tally, tallies_in

# Gives the part of a tally that falls into some lists, or None if its rows come from no list.
Narrow = Callable[[Tally], Tally | None]

_FROM_A_POSITION = ("clicks", "clicked", "credits")
_FROM_A_LIST = (*_FROM_A_POSITION, "slates", "scores", "traits")


def where(tally: Tally, condition: str) -> Tally:
    """The tally of those of its rows that also meet a condition."""
    return replace(tally, where=f"({tally.where}) AND {condition}")


def in_lists(condition: str) -> Narrow:
    """To the lists whose `placement` and `model` meet a condition."""
    return lambda tally: where(tally, condition) if tally.rows in _FROM_A_LIST else None


def in_all_our_lists(condition: str) -> Narrow:
    """The same where all the experiment's lists meet it, which saves tallying them twice."""
    narrow = in_lists(condition)

    def unless_ours(tally: Tally) -> Tally | None:
        of_others_too = tally.rows in ("slates", "clicks") and not tally.where.startswith("ours")
        return tally if tally.rows in _FROM_A_LIST and not of_others_too else narrow(tally)

    return unless_ours


def at_positions(first: int, *, and_later: bool = False) -> Narrow:
    """To one position in the lists, counted from 1."""

    def narrow(tally: Tally) -> Tally | None:
        if tally.rows in _FROM_A_POSITION:
            return where(tally, f"rank {'>=' if and_later else '='} {first}")
        if (tally.rows, tally.how, tally.value) != ("slates", "sum", "size"):
            return None
        reaching = where(tally, f"size >= {first}")
        if and_later:
            return replace(reaching, value=f"size - {first - 1}")
        return replace(reaching, how="count", value="1")

    return narrow


def in_category(condition: str, *, has_lines: bool) -> Narrow:
    """To the items whose `category` meets a condition. Of orders, only the lines have one."""
    kinds = {
        ITEMS_SHOWN: ("what = 'shown'", "size"),
        Tally("clicked"): ("what = 'clicked'", "1"),
        ALL_CLICKS: ("what = 'click'", "1"),
        **{
            replace(OUR_CLICKS, how=how): ("what = 'click' AND ours", "1")
            for how in ("count", "any")
        },
    }
    if has_lines:
        kinds |= {
            replace(ORDERS, how="any"): ("what = 'bought'", "1"),
            REVENUE: ("what = 'bought'", "amount"),
        }

    def narrow(tally: Tally) -> Tally | None:
        if tally not in kinds:
            return None
        what, value = kinds[tally]
        return Tally("by_category", tally.how, value, f"{what} AND {condition}")

    return narrow


def narrowed(metric: Metric, narrow: Narrow) -> Metric | None:
    """None if the metric counts anything that cannot be narrowed."""
    given = (metric.numerator, metric.denominator, metric.among)
    tallies = [tally for part in given if part for tally in tallies_in(part)]
    parts = {tally: narrow(tally) for tally in tallies if tally.follows_entry}
    if None in parts.values():
        return None

    def within(quantity: Quantity) -> Quantity:
        if isinstance(quantity, Formula):
            return Formula(quantity.sql, tuple(map(within, quantity.parts)))
        if isinstance(quantity, Pooled):
            return replace(quantity, of=within(quantity.of))
        return parts.get(quantity) or quantity

    return replace(
        metric,
        numerator=within(metric.numerator),
        denominator=metric.denominator and within(metric.denominator),
        among=metric.among and within(metric.among),
        # Events from before a user's entry are not traced to their lists.
        covariate=metric.covariate if metric.of_slates else None,
    )
