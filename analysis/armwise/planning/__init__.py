"""Before an experiment starts: the users that it needs, and what to expect of it."""

from armwise.planning.baselines import Baseline, parse_baselines, simulated_users
from armwise.planning.from_the_log import past_users
from armwise.planning.population import Population
from armwise.planning.results import Simulation, Sizing
from armwise.planning.simulation import simulate
from armwise.planning.sizing import size

__all__ = [
    "Baseline",
    "Population",
    "Simulation",
    "Sizing",
    "parse_baselines",
    "past_users",
    "simulate",
    "simulated_users",
    "size",
]
