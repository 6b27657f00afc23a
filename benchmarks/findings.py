"""How often a report names a placement, segment or other test: when there is one, and when not.

python -m benchmarks.findings --shops 1000
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from armwise.model.columns import EVENT_SCHEMA
from armwise.queries.source import EventLog, Limits
from armwise.reporting.api import experiment_of
from armwise.reporting.build import build_report

START = datetime(2026, 3, 2, tzinfo=UTC)
# Before the first look, which has no part in findings and would take most of the time.
AS_OF = START + timedelta(days=14)
DEFINITION = {
    "key": "feed",
    "control": "a",
    "start": START,
    "arms": [{"name": "a"}, {"name": "b"}],
    "plan": {"segments": ["device", "country"]},
}
# Placement -> its lists per user, and the chance of a click on one of its items.
PLACEMENTS = {"home": (2.0, 0.05), "product": (1.2, 0.08), "cart": (0.5, 0.07), "404": (0.01, 0.02)}
_ITEMS, _DAY = 4, 86_400_000_000


def shop(seed, users=6000, *, lift=0.0, placements=None, phones=None, interaction=None):
    """Unlike cohorts, keen users and a few bots, in this test and in two others that have effects.

    The arm's `lift` is on clicks and purchases alike. In its place `placements` gives that on a
    placement's clicks, `phones` that on phones, and `interaction` that in the arm `free` of the
    test `shipping`.
    """
    rng = np.random.default_rng(seed)
    ids = np.char.add("u", np.arange(users).astype(str))
    treated, free, bold = rng.random((3, users)) < [[0.5], [0.5], [0.2]]
    regular, at_checkout = rng.random((2, users)) < [[0.3], [0.8]]
    device = rng.choice(["phone", "desktop", "tablet"], users, p=[0.6, 0.35, 0.05])
    country = rng.choice(["de", "fr", "uk", "nl", "mt"], users, p=[0.5, 0.25, 0.15, 0.085, 0.015])
    entered = np.where(regular, rng.exponential(1.5, users) % 7, rng.uniform(0, 7, users))
    keen = rng.gamma(2, 0.5, users) * np.where(regular, 1.6, 0.75)
    keen *= np.where(device == "phone", 0.8, 1.3) * np.where(free & at_checkout, 1.15, 1)
    visits = np.where(rng.random(users) < 0.0005, 100, np.sqrt(keen))
    lifts = np.full(users, lift)
    for planted, where in ((phones, device == "phone"), (interaction, free & at_checkout)):
        lifts[where] = lift if planted is None else planted

    def events(kind, who, days, **fields):
        time = pa.array(int(START.timestamp() * 1e6) + (days * _DAY).astype(np.int64))
        given = {"type": [kind] * len(who), "user": ids[who], "time": time, "received": time}
        return _table(len(who), given | fields)

    def exposures(key, who, days, arms, **fields):
        return events(
            "exposure", who, days[who], experiment=[key] * len(who), arm=arms[who], **fields
        )

    shipping = np.where(free, "free", "paid")
    everyone, came = np.arange(users), np.flatnonzero(regular)
    attributes = [
        f'{{"device":"{d}","country":"{c}"}}' for d, c in zip(device, country, strict=True)
    ]
    buyers = np.flatnonzero(rng.random(users) < 0.1 * keen * (1 + lifts * treated))
    tables = [
        exposures("feed", everyone, entered, np.where(treated, "b", "a"), attributes=attributes),
        exposures("shipping", np.flatnonzero(at_checkout), entered + 0.01, shipping),
        exposures("banner", everyone, entered - 0.001, np.where(bold, "bold", "plain")),
        events("visit", came, entered[came] - rng.uniform(1, 10, len(came))),
        events("conversion", buyers, entered[buyers] + rng.uniform(0, 6, len(buyers)),
               goal=["purchase"] * len(buyers), value=rng.lognormal(3, 1, len(buyers))),
    ]  # fmt: skip
    for name, (lists, rate) in PLACEMENTS.items():
        who = np.repeat(everyone, rng.poisson(lists * visits))
        days, request = entered[who] + rng.uniform(0, 6, len(who)), np.arange(len(who)).astype(str)
        request = np.char.add(name, request)
        items = np.char.add(
            "i", (rng.integers(0, 50, (len(who), 1)) * _ITEMS + range(_ITEMS)).astype(str)
        )
        own = (placements or {}).get(name, lifts[who])
        chance = rate * keen[who] * (1 + own * treated[who])
        slate, place = np.nonzero(rng.random(items.shape) < np.outer(chance, [1.6, 1.1, 0.8, 0.5]))
        tables += [
            events("impression", who, days, experiment=["feed"] * len(who), request=request,
                   placement=[name] * len(who), items=items.tolist(),
                   model=np.where(treated[who], "v2", "v1")),
            events("click", who[slate], days[slate], request=request[slate],
                   item=items[slate, place]),
        ]  # fmt: skip
    return EventLog(tables=[pa.concat_tables(tables)])


def _table(rows, given):
    columns = [
        pa.array(given[field.name]).cast(field.type)
        if field.name in given
        else pa.nulls(rows, field.type)
        for field in EVENT_SCHEMA
    ]
    return pa.table(columns, schema=EVENT_SCHEMA)


def named(seed, **planted):
    """The parts that the report of one shop names."""
    log, limits = shop(seed, **planted), Limits(threads=1)
    report = build_report(experiment_of(DEFINITION), log, AS_OF, limits=limits)
    return {
        one.by if one.kind == "interaction" else f"{one.by}:{one.value}" for one in report.findings
    }


def _with_nothing_planted(seed):
    """Half have equal arms. The others have one lift everywhere, from too small to see to plain."""
    return named(seed, lift=(0, 0, 0, 0, 0.02, 0.05, 0.15, -0.1)[seed % 8])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shops", type=int, default=1000)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    some, large = options.shops // 50, partial(named, users=42_000, lift=0.2)
    cases = {
        "nothing planted": (options.shops, _with_nothing_planted),
        "the cart at -40%, the rest at +20%": (
            some,
            partial(large, placements={"cart": -0.4}),
        ),
        "+20%, but -10% with free shipping": (some, partial(large, interaction=-0.1)),
    }
    with ProcessPoolExecutor(options.processes) as pool:
        for case, (shops, run) in cases.items():
            found = list(pool.map(run, range(shops)))
            counts = Counter(name for names in found for name in names)
            print(
                f"{case}: {sum(map(bool, found))} of {shops} name a part: {dict(counts)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
