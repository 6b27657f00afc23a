"""Shares with too few successes or failures for a normal approximation.

Their libraries are slow to load and most data has no such share, so each is imported at its use.
"""

from functools import lru_cache
from typing import NamedTuple

from armwise.results.effects import Interval
from armwise.stats.normal import clamp_p

SMALL = 10


class Count(NamedTuple):
    """Successes among `n` users."""

    successes: int
    n: int

    @property
    def failures(self) -> int:
        """The other users."""
        return self.n - self.successes

    @property
    def is_small(self) -> bool:
        """Whether it needs an exact test."""
        return min(self.successes, self.failures) < SMALL


# A look reads the same table's z many times.
@lru_cache(maxsize=1024)
def fisher_p(control: Count, arm: Count) -> float:
    """Fisher's exact test: the chance of a table with these totals that is no likelier."""
    from scipy.stats import fisher_exact

    return clamp_p(fisher_exact([(one.successes, one.failures) for one in (control, arm)]).pvalue)


def newcombe_interval(control: Count, arm: Count, alpha: float) -> Interval:
    """Newcombe's hybrid score interval for arm less control, from each share's Wilson interval."""
    from statsmodels.stats.proportion import confint_proportions_2indep

    low, high = confint_proportions_2indep(*arm, *control, method="newcomb", alpha=alpha)
    return float(low), float(high)
