"""A simulated shop, a few of whose users do most of what is done, with the faults that logs have.

>>> shop = Shop(crowds=steady(lift=0.3), outage=Outage(days=4, start=9, arm=0)).scaled(0.1)
>>> experiment, events = shop.experiment(primary="revenue"), shop.simulate(seed=0).table()
>>> events["type"].to_pylist().count("exposure")
4200
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from armwise.model.arm import Arm
from armwise.model.experiment import Experiment
from armwise.model.history import Change
from armwise.model.plan import Plan
from armwise.queries.source import HISTORY
from benchmarks.calibration.log import KEY, START, Events, Log, Orders, Slates

# Activity is log-normal, but held to where no chance of buying passes 1. Its mean is then 1.
_MOST_ACTIVE, _MEAN_ACTIVITY = 8, 0.983
_BOT_SLATES = 300


@dataclass(frozen=True)
class Crowd:
    """Users who are alike but for their activity."""

    # How many enter on each day, at even intervals, so that all runs have the same bounds.
    daily: tuple[int, ...]
    # The share who buy within their window, and how much higher that is in the second arm.
    buying: float = 0.05
    lift: float = 0


def steady(lift: float = 0, daily: int = 1500, days: int = 28) -> tuple[Crowd]:
    """One crowd, which enters at the same rate every day."""
    return (Crowd((daily,) * days, lift=lift),)


@dataclass(frozen=True)
class Outage:
    """A time in which orders are made but not logged."""

    days: float
    # In days. By default each run draws a moment, so that it ends within the first four weeks.
    start: float | None = None
    # None for all arms. The control is 0.
    arm: int | None = None
    share_lost: float = 1


@dataclass(frozen=True, kw_only=True)
class Shop:
    """Pairs are (the control, the second arm). Any further arm is like the control."""

    crowds: tuple[Crowd, ...] = steady()
    weights: tuple[float, ...] = (1, 1)
    window: int = 7
    # Each run adds a normal draw with this standard deviation to the lift.
    lift_spread: float = 0
    # How readily users buy on each day from the start. It repeats.
    busy: tuple[float, ...] = (1,)
    # Above 1, orders come early in the window: with 2, half of them in its first quarter.
    haste: tuple[float, float] = (1, 1)
    # A user's further orders come at the same moment as their first, and not on any day.
    bursts: bool = False
    # The share of orders that come back, and between how many days later.
    refunds: tuple[float, float] = (0, 0)
    refund_days: tuple[float, float] = (14, 28)
    outage: Outage | None = None
    # The share of users who sign in during their window. Only then are their orders from
    # other devices seen: these shares of those before entry, and of those after it.
    sign_ins: tuple[float, float] = (0, 0)
    past_elsewhere: float = 0
    orders_elsewhere: float = 0
    # Whether there are impressions and clicks, which take most of a run's time.
    lists: bool = False
    click_lift: float = 0
    # The share of users who are scripts, see 100 times the usual slates, and click on each.
    bots: float = 0
    # The share of slates that fall back to a list that sells half as much.
    fallbacks: tuple[float, float] = (0, 0)

    @property
    def arms(self) -> tuple[str, ...]:
        """The control first."""
        return ("old", "new", *(f"new{place}" for place in range(2, len(self.weights))))

    def scaled(self, factor: float) -> Self:
        """With so many times the users."""
        crowds = (replace(c, daily=tuple(round(n * factor) for n in c.daily)) for c in self.crowds)
        return replace(self, crowds=tuple(crowds))

    def experiment(self, **plan: Any) -> Experiment:
        """A running test of the shop's arms, by default with the default plan."""
        return Experiment(
            key=KEY,
            control=self.arms[0],
            arms=[Arm(name=n, weight=w) for n, w in zip(self.arms, self.weights, strict=True)],
            plan=Plan(window_days=self.window, **plan),
            start=START,
            history=[Change(at=START, action="create", revision=1)],
        )

    def simulate(self, seed: Any) -> Log:
        """One run. `seed` is anything that `numpy.random.default_rng` takes."""
        rng = np.random.default_rng(seed)
        entry, buying, lift = self._entrants
        users = len(entry)
        draw, arm = rng.random(users) * sum(self.weights), np.zeros(users, dtype=np.intp)
        for border in np.cumsum(self.weights[:-1]):
            arm += draw >= border
        second = arm == 1
        activity = np.minimum(np.exp(rng.standard_normal(users) - 0.5), _MOST_ACTIVE)
        activity /= _MEAN_ACTIVITY
        slates, other_clicks = self._lists(rng, activity, second)

        drawn_lift = rng.normal(0, self.lift_spread)
        chance = buying * activity * self._busy_in_window * (1 + second * (lift + drawn_lift))
        if any(self.fallbacks):
            chance *= 1 - np.bincount(slates.user, slates.fallback) / np.bincount(slates.user) / 2
        orders = self._orders(rng, chance, buying * activity, activity, second)
        if self.outage:
            orders = orders[~_lost(rng, self.outage, orders.time, arm[orders.user])]

        signed_in = np.full(users, np.inf)
        if any(self.sign_ins):
            some = rng.random(users) < _by_arm(self.sign_ins, second)
            signed_in[some] = entry[some] + self.window * rng.random(some.sum())
        return Log(self.arms, entry, arm, signed_in, orders, slates, other_clicks, drawn_lift)

    @cached_property
    def _entrants(self) -> np.ndarray:
        """Each user's entry, share who buy and lift, in the order of entry."""
        days = [
            np.broadcast_arrays(day + (np.arange(users) + 0.5) / users, crowd.buying, crowd.lift)
            for crowd in self.crowds
            for day, users in enumerate(crowd.daily)
            if users
        ]
        columns = np.hstack(days)
        return columns.take(columns[0].argsort(kind="stable"), axis=1)

    @cached_property
    def _clock(self) -> tuple[np.ndarray, np.ndarray]:
        """Each midnight, and the buying done by then: a clock that runs fast on busy days."""
        days = int(self._entrants[0][-1]) + self.window + 2
        rates = np.resize(self.busy, days) / np.mean(self.busy)
        return np.arange(days + 1), np.append(0, rates.cumsum())

    @cached_property
    def _busy_in_window(self) -> np.ndarray:
        entry = self._entrants[0]
        opens, closes = (np.interp(entry + days, *self._clock) for days in (0, self.window))
        return (closes - opens) / self.window

    def _orders(
        self,
        rng: Generator,
        chance: np.ndarray,
        usual_chance: np.ndarray,
        activity: np.ndarray,
        second: np.ndarray,
    ) -> Orders:
        """A buyer has one order in the window, and an active one often more."""
        entry, (midnights, bought) = self._entrants[0], self._clock
        buyers = np.flatnonzero(rng.random(len(entry)) < chance)
        user = buyers.repeat(1 + rng.poisson(0.1 * activity[buyers]))
        through = rng.random(len(user)) ** _by_arm(self.haste, second[user])
        if self.bursts:
            through = through[user.searchsorted(user)]
        on_clock = np.interp(entry[user], midnights, bought)
        on_clock += through * self.window * self._busy_in_window[user]
        # A second after entry at the soonest, which no rounding puts before it.
        time = np.maximum(np.interp(on_clock, bought, midnights), entry[user] + 1e-5)
        comes_back = rng.random(len(user)) < _by_arm(self.refunds, second[user])
        refunded = np.where(comes_back, time + rng.uniform(*self.refund_days, len(user)), np.inf)

        before = np.flatnonzero(rng.random(len(entry)) < usual_chance * (2 - usual_chance))
        elsewhere = np.repeat(
            (self.orders_elsewhere, self.past_elsewhere), (len(user), len(before))
        )
        return Orders(
            user=np.append(user, before),
            time=np.append(time, entry[before] - HISTORY.days * rng.random(len(before))),
            value=rng.lognormal(3.6, 1, len(elsewhere)),
            elsewhere=rng.random(len(elsewhere)) < elsewhere,
            refunded=np.append(refunded, np.full(len(before), np.inf)),
        )

    def _lists(
        self, rng: Generator, activity: np.ndarray, second: np.ndarray
    ) -> tuple[Slates, Events]:
        """A user sees a slate at entry and two more on average, and clicks on a fifth of them."""
        if not self.lists:
            nobody, never, none = (np.empty(0, dtype=kind) for kind in (np.intp, float, bool))
            return Slates(nobody, never, none, none), Events(nobody, never)
        entry, everyone = self._entrants[0], np.arange(len(activity))
        bot = rng.random(len(entry)) < self.bots
        taste = np.where(bot, 1, 0.8 * rng.random(len(entry)) ** 3)
        later = everyone.repeat(np.where(bot, _BOT_SLATES, rng.poisson(2 * activity)))
        user = np.append(everyone, later)
        slates = Slates(
            user,
            time=np.append(entry, entry[later] + self.window * rng.random(len(later))),
            clicked=rng.random(len(user)) < (taste * (1 + second * self.click_lift))[user],
            fallback=rng.random(len(user)) < _by_arm(self.fallbacks, second)[user],
        )
        # Bots are new, and so have no history.
        span = HISTORY.days + self.window
        others = everyone.repeat(rng.poisson(~bot * activity * (taste + 0.2) * span / 5))
        time = entry[others] - HISTORY.days + span * rng.random(len(others))
        return slates, Events(others, time)


def _by_arm(pair: tuple[float, float], second: np.ndarray) -> np.ndarray:
    return pair[0] + second * (pair[1] - pair[0])


def _lost(rng: Generator, outage: Outage, time: np.ndarray, arm: np.ndarray) -> np.ndarray:
    start = rng.uniform(0, 28 - outage.days) if outage.start is None else outage.start
    lost = (time >= start) & (time < start + outage.days)
    lost &= rng.random(len(time)) < outage.share_lost
    return lost if outage.arm is None else lost & (arm == outage.arm)
