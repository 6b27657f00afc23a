"""Shops whose true gain for 30 days is known. Run as a module, it measures the figure on them."""

import argparse
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from armwise.model.columns import with_columns
from armwise.queries.source import EventLog
from armwise.reporting.api import report
from armwise.stats.shrinkage import Prior
from tests.support.logs import KEY, START, at, experiment

_ORDER, _SPREAD = 50, 0.7


@dataclass(frozen=True, kw_only=True)
class Shop:
    """Visitors come once, and may order in the days after. Regulars order as they visit."""

    visitors_a_day: int = 0
    regulars: int = 0
    visits_a_day: float = 0.5
    buys: float = 0.2
    # From which day on `traffic` has each value.
    traffic: tuple[tuple[float, float], ...] = ((0, 1),)
    paused: tuple[float, float] = (0, 0)
    arms: str = "ab"
    # The day on which the last arm is dropped.
    drop: float = np.inf
    days: float = 25

    @property
    def baseline(self):
        return 30 * (self.visitors_a_day + self.regulars * self.visits_a_day) * self.buys * _ORDER

    def events(self, lift, rng):
        """The arm b has the lift. Those who never enter are in the log too."""
        once = rng.poisson(self.visitors_a_day * (self.days + 14))
        visits = rng.poisson(self.visits_a_day * (self.days + 14), self.regulars)
        user = np.repeat(np.arange(once + self.regulars), np.append(np.ones(once, int), visits))
        time, people = rng.uniform(-14, self.days, len(user)), once + self.regulars
        starts, shares = np.transpose(self.traffic)
        traffic = np.append(0, shares)[np.searchsorted(starts, time)]
        traffic[(self.paused[0] <= time) & (time < self.paused[1])] = 0
        enrolled = rng.random(people)[user] < traffic
        first, second = (rng.integers(len(self.arms) - less, size=people)[user] for less in (0, 1))
        arm = np.where((first == len(self.arms) - 1) & (time >= self.drop), second, first)
        bought = rng.random(len(user)) < self.buys * np.where(enrolled & (arm == 1), 1 + lift, 1)
        ordered = (time + np.where(user < once, rng.uniform(0, 4, len(user)), 0.001))[bought]
        values = _ORDER * rng.lognormal(-(_SPREAD**2) / 2, _SPREAD, len(ordered))
        names = np.array(list(self.arms))[arm[enrolled]]
        return [
            table("exposure", user[enrolled], time[enrolled], experiment=KEY, arm=names),
            table(
                "conversion", user[bought], ordered, goal="purchase", currency="EUR", value=values
            ),
        ]

    def definition(self, **fields):
        changes = [
            {"at": at(day), "action": "update", "revision": 2, "fields": {"traffic": (old, new)}}
            for (_, old), (day, new) in zip(self.traffic, self.traffic[1:], strict=False)
        ]
        pause = {"start": at(self.paused[0]), "end": at(self.paused[1])}
        own = {
            "traffic": self.traffic[-1][1],
            "history": [{"at": START, "action": "create", "revision": 1}, *changes],
            "pauses": [pause] if self.paused[1] else [],
            "drops": [{"arm": self.arms[-1], "at": at(self.drop)}] if self.drop < np.inf else [],
            "plan": {"days": 14},
        }
        return experiment(self.arms, **own | fields)

    def report(self, events, **fields):
        return report(self.definition(**fields), EventLog(tables=events), at(self.days))


def table(kind, user, day, **fields):
    moments = START.timestamp() * 1e6 + day * 86_400e6
    time = pa.array(moments.astype(np.int64), pa.timestamp("us", tz="UTC"))
    columns = {"type": kind, "user": user.astype(str), **fields}
    whole = {name: np.broadcast_to(value, len(user)).copy() for name, value in columns.items()}
    return with_columns(pa.table(whole | {"time": time, "received": time}))


SHOPS = {
    "One-time visitors": Shop(visitors_a_day=2000),
    "A base of regulars": Shop(regulars=10_000),
    "Both, ramped from 5% to 20%": Shop(
        visitors_a_day=5000, regulars=20_000, traffic=((0, 0.05), (3, 0.1), (6, 0.2))
    ),
}


def measure(shop, runs, seed):
    """True lifts are drawn from the built-in prior, and the primary metric is conversion."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(runs):
        lift = np.expm1(Prior().scale * rng.standard_t(3))
        made, truth = shop.report(shop.events(lift, rng)), lift * shop.baseline
        if gain := made.worth and made.worth["b"].gain:
            covers = gain.revenue_ci[0] <= truth <= gain.revenue_ci[1]
            ships = made.decision.verdict == "ship"
            rows.append((gain.baseline / shop.baseline, covers, ships, gain.revenue, truth))
    baseline, covers, ships, forecast, truth = np.transpose(rows)
    won = ships == 1
    return (
        f"{len(rows)} figures; baseline ÷ truth {baseline.mean():.3f}; covers {covers.mean():.1%}; "
        f"{won.sum()} ships, forecast ÷ truth {forecast[won].sum() / truth[won].sum():.2f}, "
        f"covers {covers[won].mean():.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=120)
    for seed, (name, shop) in enumerate(SHOPS.items()):
        print(f"{name}: {measure(shop, parser.parse_args().runs, seed)}", flush=True)
