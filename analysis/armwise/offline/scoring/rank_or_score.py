"""Whether a field with no name holds ranks, of which the lowest is best, or scores."""

from typing import Literal

import numpy as np

from armwise.files.tables import Table
from armwise.offline.columns import TOP_GRADE, USER
from armwise.offline.scoring.pairs import Ids


def rank_or_score(table: Table, column: str) -> Literal["rank", "score"] | None:
    """Files list each user's best item first. None where that does not settle it."""
    values = np.asarray(table.numbers_or_null(column))
    if np.isnan(values).any():
        return None
    users = Ids.of(table.ids(USER)).codes
    order = np.argsort(users, kind="stable")
    steps = np.diff(values[order])[np.diff(users[order]) == 0]
    if (values % 1).any():
        # Distances rise down every list.
        return None if (steps > 0).any() and (steps >= 0).all() else "score"
    if not len(steps):
        return None
    if (steps > 0).all() and values.min() in (0, 1):
        return "rank"
    # Small whole numbers with ties are more likely grades, of a truth that was given as a run.
    falls = (steps < 0).all() or ((steps <= 0).all() and values.max() > TOP_GRADE)
    return "score" if falls else None
