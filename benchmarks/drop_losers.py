"""How much `plan.drop_losers` adds to the power of a test of many arms, and at what error rate.

Each run is a shop of `benchmarks.calibration`, judged by the code that reports use. A look's losers
are dropped at once, as the worker does. Exits with 1 if a target is missed.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from functools import partial
from statistics import fmean

import numpy as np
from msgspec import structs

from armwise.model.experiment import Drop, Experiment
from armwise.results.decision import Decision
from armwise.results.record import Record
from armwise.verdict import Rules, decide, update_record
from benchmarks.calibration.log import Log, days_to, moment
from benchmarks.calibration.observations import Simulated
from benchmarks.calibration.shop import Shop, steady

LAST_DAY = 37
# The lift that an even split of five arms finds about a third of the time.
LIFT = 0.155
LEAST_GAIN, MOST_FALSE_SHIPS = 1.3, 0.025
_WORKER_TAKES = timedelta(minutes=1)


@dataclass(frozen=True)
class Run:
    experiment: Experiment
    log: Log
    decision: Decision


def run(shop: Shop, seed: tuple[int, ...], *, drop_losers: bool = True) -> Run:
    """One test to its end. Until the first drop its users are those of the even split."""
    experiment, log = shop.experiment(drop_losers=drop_losers), shop.simulate(seed)
    rules, record = Rules.from_plan(experiment), Record()
    data = Simulated(log, rules)
    # Without drops, one pass takes every look.
    for day in range(16, LAST_DAY + 1) if drop_losers else [LAST_DAY]:
        now = data.at(moment(day))
        record = update_record(rules, record, now, data.at)
        if record.verdict != "continue":
            break
        if losers := record.looks[-1].look.losers:
            drops = [Drop(arm, now.at + _WORKER_TAKES, "loser") for arm in losers]
            experiment = structs.replace(experiment, drops=experiment.drops + drops)
            log = _after_drops(shop, log, experiment, (*seed, day))
            data = Simulated(log, rules := Rules.from_plan(experiment))
    return Run(experiment, log, decide(rules, record, now))


def _after_drops(shop: Shop, log: Log, experiment: Experiment, seed: tuple[int, ...]) -> Log:
    """Later entrants are drawn again, over the arms that are left."""
    since, dropped = days_to(experiment.drops[-1].at), experiment.dropped
    weights = [0 if arm in dropped else w for arm, w in zip(log.arms, shop.weights, strict=True)]
    again = replace(shop, weights=tuple(weights)).simulate(seed)
    is_early = log.entry < since
    ends = np.array([days_to(dropped[arm]) if arm in dropped else np.inf for arm in log.arms])
    old, new = log.orders, again.orders
    old = old[is_early[old.user] & (old.time < ends[log.arm[old.user]])]
    new = new[~is_early[new.user]]
    orders = {f.name: np.append(getattr(old, f.name), getattr(new, f.name)) for f in fields(old)}
    return replace(log, arm=np.where(is_early, log.arm, again.arm), orders=replace(old, **orders))


def shop_of(arms: int, lift: float) -> Shop:
    """The second arm has the lift, and the others are like the control."""
    return Shop(crowds=steady(lift), weights=(1,) * arms)


def _shipped(shop: Shop, drop_losers: bool, seed: tuple[int, ...]) -> str | None:
    return run(shop, seed, drop_losers=drop_losers).decision.arm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--runs", type=int, default=2000, help="with a better arm; twice as many without"
    )
    parser.add_argument("--arms", type=int, default=5)
    parser.add_argument("--lift", type=float, default=LIFT)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()

    def shipped(lift: float, runs: int, *, drop_losers: bool) -> list[str | None]:
        seeds = [(given.seed, int(lift > 0), number) for number in range(runs)]
        one = partial(_shipped, shop_of(given.arms, lift), drop_losers)
        return list(pool.map(one, seeds, chunksize=20))

    with ProcessPoolExecutor() as pool:
        even, dropping = (
            fmean(arm == "new" for arm in shipped(given.lift, given.runs, drop_losers=drops))
            for drops in (False, True)
        )
        print(f"The better arm ships in {even:.1%} of {given.runs:,} runs with an even split,")
        print(f"and in {dropping:.1%} with drop_losers: {dropping / even:.2f} times.", flush=True)
        false_ships = fmean(map(bool, shipped(0, 2 * given.runs, drop_losers=True)))
        print(f"One of equal arms ships in {false_ships:.2%} of {2 * given.runs:,} runs.")
    if dropping < LEAST_GAIN * even or false_ships > MOST_FALSE_SHIPS:
        sys.exit(f"The targets are {LEAST_GAIN} times, and at most {MOST_FALSE_SHIPS:.1%}.")


if __name__ == "__main__":
    main()
