"""What each arm is worth."""

from armwise.model.experiment import Experiment
from armwise.queries.study import Tallied
from armwise.reporting.judging import Judgement
from armwise.reporting.selection import ChosenMetrics
from armwise.results.worth import Worth
from armwise.stats.shrinkage import Prior


def worth(
    users: Tallied,
    experiment: Experiment,
    chosen: ChosenMetrics,
    judgement: Judgement,
    prior: Prior | None,
) -> dict[str, Worth]:
    """By arm."""
    return {}
