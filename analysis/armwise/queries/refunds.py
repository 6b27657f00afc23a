"""How long a shop's refunds take, by its own past."""

from datetime import timedelta

import numpy as np

from armwise.queries.run import Run
from armwise.stats.moments import Floats
from armwise.verdict.schedule import LONGEST_REFUND_WAIT

_STILL_TO_COME = 0.05
# The refunds at a lag say too little while fewer orders than this are that old.
_FEWEST_ORDERS = 30


class RefundLags:
    """Every order weighs the same, so that neither currencies nor a huge value can bend it."""

    def __init__(self, run: Run) -> None:
        rows = run.rows("refund_lags") if run["log_refund"] else []
        columns = ("ordered", "lag", "known", "orders")
        self._counts = np.array([[row[name] for row in rows] for name in columns], dtype=float)

    def wait(self, day: int) -> timedelta:
        """The age from which an order's further refunds are under 5% of what is kept of it.

        It goes by what was known when that day began.
        """
        to_come = self._to_come(day)
        too_young = to_come >= _STILL_TO_COME * max(1 - to_come[0], _STILL_TO_COME)
        return min(timedelta(days=int(too_young.sum())), LONGEST_REFUND_WAIT)

    def kept(self, day: int, ages: range) -> float:
        """The share of what is left of orders of these ages, in days, that will stay."""
        to_come = self._to_come(day)
        in_the_end = max(1 - to_come[0], _STILL_TO_COME)
        # Of the refunds on an order's present day, about half have come.
        halfway = np.interp(np.add(ages, 0.5), np.arange(len(to_come)), to_come, right=0)
        return float(in_the_end / (in_the_end + halfway.mean()))

    def _to_come(self, day: int) -> Floats:
        """By an order's age in days: the share of it that is refunded then or later."""
        ordered, lag, _, orders = self._counts[:, self._counts[2] < day]
        lags = np.arange(LONGEST_REFUND_WAIT.days + 1)
        old_enough = (ordered[lag < 0] + lags[:, None] < day) @ orders[lag < 0]
        refunded = (lag == lags[:, None]) @ orders
        shares = np.where(old_enough >= _FEWEST_ORDERS, refunded / np.maximum(old_enough, 1), 0)
        return shares[::-1].cumsum()[::-1]
