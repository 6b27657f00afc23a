"""The measures of the order of a user's rated items, which lists and predictions both have."""

from armwise.offline.scoring.tally import UserScores
from armwise.ranking.order import Codes, Floats, concordant_pairs, spearman

_NO_PAIRS = "it needs a user with two scored items of different grades"


def order_tally(
    measure: str, users: Codes, grades: Floats, scores: Floats, size: int
) -> UserScores:
    """`spearman`, `fcp` or `fcp_user`, from one row for each rated item that has a score."""
    if measure == "spearman":
        correlations = spearman(users, grades, scores, size)
        return UserScores.mean_of(correlations, "it needs a user whose grades and scores both vary")
    pairs = UserScores(*concordant_pairs(users, grades, scores, size), reason=_NO_PAIRS)
    return pairs if measure == "fcp" else UserScores.mean_of(pairs.by_user, _NO_PAIRS)
