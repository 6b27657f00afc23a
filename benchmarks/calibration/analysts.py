"""Analysts who read the table of conversion and act on it, as the manual tells them not to."""

from collections.abc import Callable

import numpy as np
from msgspec import structs

from armwise.model.experiment import Experiment, Pause
from armwise.model.history import Change
from armwise.stats import normal_bound
from benchmarks.calibration.log import Log, moment

# From a test left alone to the test and the log as they are after the analyst's work.
Analyst = Callable[[Experiment, Log], tuple[Experiment, Log]]

# The ends of the days on which the table is read, up to when the last window closes.
_READINGS = np.arange(1, 36)
_PAUSE = 61 / (24 * 60)


def leaves_it_alone(experiment: Experiment, log: Log) -> tuple[Experiment, Log]:
    """Waits for the verdict."""
    return experiment, log


def stops_when_significant(experiment: Experiment, log: Log) -> tuple[Experiment, Log]:
    """Stops on the first day that the table has p < 0.05."""
    days = _READINGS[np.abs(_z(log, _READINGS)) > normal_bound(0.05)]
    return (stopped(experiment, int(days[0])) if len(days) else experiment), log


def stops_on_the_best_day(experiment: Experiment, log: Log) -> tuple[Experiment, Log]:
    """Knows on which day the arms will be furthest apart, of those that leave a look."""
    days = _READINGS[_READINGS >= 14]
    return stopped(experiment, int(days[np.abs(_z(log, days)).argmax()])), log


def pauses_after_bad_weeks(experiment: Experiment, log: Log) -> tuple[Experiment, Log]:
    """Pauses for 61 minutes whenever the second arm trails among a week's entrants."""
    days = [day for day in (7, 14, 21, 28) if _z(log, np.array([day]), since=day - 7)[0] < 0]
    entered = np.ones(len(log.entry), dtype=bool)
    for day in days:
        entered &= (log.entry < day) | (log.entry >= day + _PAUSE)
    pauses = [Pause(moment(day), moment(day + _PAUSE)) for day in days]
    return structs.replace(experiment, pauses=pauses), log.of_users(entered)


def stopped(experiment: Experiment, day: float) -> Experiment:
    """With a stop that was not planned."""
    at = moment(day)
    change = Change(at=at, action="stop", revision=2, fields={"stop": (None, at.isoformat())})
    return structs.replace(experiment, stop=at, history=[*experiment.history, change])


def _z(log: Log, days: np.ndarray, since: float = 0) -> np.ndarray:
    """Of two proportions, at the end of each day, on everyone who entered from `since` on."""
    orders = log.orders[log.orders.time >= log.entry[log.orders.user]]
    first_order = np.full(len(log.entry), np.inf)
    np.minimum.at(first_order, orders.user, orders.time)
    arms = [(log.arm == place) & (log.entry >= since) for place in (0, 1)]
    users = np.array([log.entry[arm].searchsorted(days) for arm in arms])
    buyers = np.array([np.sort(first_order[arm]).searchsorted(days) for arm in arms])
    rates, pooled = buyers / users, buyers.sum(axis=0) / users.sum(axis=0)
    error = np.sqrt(pooled * (1 - pooled) * (1 / users).sum(axis=0))
    return np.divide(rates[1] - rates[0], error, out=np.zeros(len(days)), where=error > 0)
