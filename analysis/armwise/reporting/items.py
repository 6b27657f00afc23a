"""What each arm recommends."""

from armwise.model.experiment import Experiment
from armwise.queries.study import Tallied
from armwise.results.items import Recommended


def recommended(users: Tallied, experiment: Experiment) -> Recommended | None:
    """Called after `users.variety`."""
    return None
