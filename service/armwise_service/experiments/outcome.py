"""Who gets what once an experiment has stopped, in words for the commands and the console."""

from armwise.model.experiment import Experiment


def who_gets_what(stopped: Experiment) -> str:
    """A clause, in lower case."""
    if stopped.design == "holdback":
        return "nobody is held back any more"
    if stopped.unshipped and stopped.placements:
        return "its placements serve what they did before it"
    arm = stopped.shipped or stopped.control
    is_targeted = stopped.ship_targeted if stopped.shipped else stopped.placements
    if stopped.targeting and is_targeted:
        return f"those whom its targeting admits get {arm}"
    return f"everyone gets {arm}"
