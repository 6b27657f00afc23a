"""Who gets what once an experiment has stopped, in words for the commands and the console."""

from armwise.model.experiment import Experiment


def who_gets_what(stopped: Experiment) -> str:
    """A clause, in lower case."""
    if stopped.design == "holdback":
        return "nobody is held back any more"
    if stopped.unshipped and stopped.placements:
        return "its placements serve what they did before it"
    if stopped.placements and not stopped.shipped:
        return f"its placements keep {stopped.control}, or any ship made since its start"
    arm = stopped.shipped or stopped.control
    if stopped.ship_targeted:
        return f"those whom its targeting admits get {arm}"
    return f"everyone gets {arm}"
