"""Whether users fell into the arms as the weights say."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from armwise.stats.normal import clamp_p

LEVEL = 0.001
# A loose prior finds a gross fault in a few users, and a tight one a slight fault in many.
_CONCENTRATIONS = np.array([[10.0], [1_000.0], [100_000.0]])


@dataclass(frozen=True, slots=True)
class SampleRatio:
    """`p` is chi-square's, for one reading. `ok` may be read as often as one likes."""

    p: float | None
    ok: bool


def sample_ratio(users: Mapping[str, int], weights: Mapping[str, float]) -> SampleRatio:
    """Test the arms' sizes. Arms of weight 0 are left out, and empty ones kept in."""
    return sample_ratio_by_period([(users, weights)])


def sample_ratio_by_period(
    periods: Iterable[tuple[Mapping[str, int], Mapping[str, float]]],
) -> SampleRatio:
    """The same for the entrants of several periods, each against the weights of its time.

    The Bayes factor of a Dirichlet mixture against the weights is a martingale, so by Ville's
    inequality a right split ever takes it past 1 ÷ `LEVEL` with a chance of at most `LEVEL`.
    """
    statistic, freedom, log_factors = 0.0, 0, np.zeros(len(_CONCENTRATIONS))
    for users, weights in periods:
        arms = [arm for arm, weight in weights.items() if weight > 0]
        seen = np.array([users.get(arm, 0) for arm in arms], dtype=float)
        total = seen.sum()
        if total == 0 or len(arms) < 2:
            continue
        shares = np.array([weights[arm] for arm in arms]) / sum(weights[arm] for arm in arms)
        statistic += ((seen - total * shares) ** 2 / (total * shares)).sum()
        freedom += len(arms) - 1
        prior = _CONCENTRATIONS * shares
        log_factors += (
            (special.gammaln(prior + seen) - special.gammaln(prior)).sum(axis=1)
            - (special.gammaln(_CONCENTRATIONS + total) - special.gammaln(_CONCENTRATIONS))[:, 0]
            - seen @ np.log(shares)
        )
    if not freedom:
        return SampleRatio(p=None, ok=True)
    log_factor = np.logaddexp.reduce(log_factors) - math.log(len(log_factors))
    return SampleRatio(
        p=clamp_p(special.chdtrc(freedom, statistic)), ok=bool(log_factor < -math.log(LEVEL))
    )
