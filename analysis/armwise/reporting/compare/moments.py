"""Each arm's moments of a metric, over all its users or without some of them."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from armwise.files.parallel import in_parallel
from armwise.reporting.compare.sample import TableOfUsers
from armwise.stats import Moments, pool

# The copies that are made of this many users stay in the processor's cache.
BLOCK_USERS = 1 << 16


def moments_without(
    sample: TableOfUsers, metric: str, choices: Mapping[str, NDArray[np.bool_]]
) -> tuple[dict[str, Moments], dict[str, dict[str, Moments]]]:
    """By arm: of all users, and without those whom each choice marks.

    The users whom no choice marks are nearly all, so they are summed only once.
    """
    marked = np.logical_or.reduce([np.zeros(len(sample.users), bool), *choices.values()])
    blocks = (slice(start, start + BLOCK_USERS) for start in range(0, len(marked), BLOCK_USERS))
    of_some = partial(_by_arm, sample, metric)
    unmarked = list(in_parallel(lambda block: of_some(block, ~marked[block]), blocks))
    common = {arm: pool(block[arm] for block in unmarked) for arm in sample.arms.names}
    others = np.flatnonzero(marked)

    def with_others(chosen: NDArray[np.bool_]) -> dict[str, Moments]:
        return {arm: common[arm] + more for arm, more in of_some(others, chosen).items()}

    varied = {choice: with_others(~left_out[others]) for choice, left_out in choices.items()}
    return with_others(np.ones(len(others), bool)), varied


def _by_arm(
    sample: TableOfUsers, metric: str, users: slice | NDArray[np.intp], chosen: NDArray[np.bool_]
) -> dict[str, Moments]:
    parts, arm = [part[users] for part in sample.values[metric]], sample.users.arm[users]
    before = None if sample.covariate is None else sample.covariate[users]
    for part in parts:
        chosen = chosen & ~np.isnan(part)
    moments = {}
    for index, name in enumerate(sample.arms.names):
        rows = np.flatnonzero(chosen & (arm == index))
        moments[name] = Moments.from_arrays(
            parts[0][rows],
            denom=parts[1][rows] if len(parts) > 1 else None,
            numer_covariate=None if before is None else before[rows],
        )
    return moments
