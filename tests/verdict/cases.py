"""Experiments whose figures are set by hand, so that a test knows what each look must see."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from armwise.results.record import Record
from armwise.stats import Moments
from armwise.verdict import Criterion, Observations, Rules, decide, update_record
from armwise.verdict.observations import EntryDay
from benchmarks.calibration.log import START, days_to
from benchmarks.calibration.log import moment as day


def rules(arms=("old", "new"), **settings):
    defaults = {
        "control": arms[0],
        "treatments": arms[1:],
        "weights": dict.fromkeys(arms, 1),
        "primary": Criterion("clicks"),
        "start": START,
    }
    return Rules(**defaults | settings)


def arms_with(n, **z):
    """A control with mean 10, and arms that many standard errors above it."""
    means = {"old": 10} | {arm: 10 + score * math.sqrt(200 / n) for arm, score in z.items()}
    return {arm: Moments.from_summary(n, mean, 100) for arm, mean in means.items()}


@dataclass
class Script:
    """`z` gives the arm `new`'s z, or each arm's, from the observations' day and the subset.

    Every metric has that z. Later users cannot be measured unless `later` gives theirs.
    """

    z: float | dict | Callable = 0
    later: float | None = None
    # Entrants in each arm, by day.
    daily: tuple[int, ...] = (750,) * 120
    arms: tuple[str, ...] = ("old", "new")
    # Other methods of `Observations`, as functions of the observations and their arguments.
    answers: dict[str, Callable] = field(default_factory=dict)

    def __call__(self, at):
        return type("Answering", (_Scripted,), self.answers)(self, at)


class _Scripted(Observations):
    def __init__(self, script, at):
        self.at, self.day, self.script = at, days_to(at), script

    def users(self, subset):
        totals = np.cumsum((0, *self.script.daily))
        ends = (subset.entered_after or START, min(subset.entered_by or self.at, self.at))
        first, last = np.interp(list(map(days_to, ends)), np.arange(len(totals)), totals)
        return dict.fromkeys(self.script.arms, max(round(last - first), 0))

    def entry_days(self):
        so_far = enumerate(self.script.daily[: math.ceil(self.day)])
        return [EntryDay(day(n).date(), users * len(self.script.arms)) for n, users in so_far]

    def measure(self, metrics, subset):
        z, n = self.script.z, self.users(subset)["old"]
        z = self.script.later if subset.entered_after else z(self.day, subset) if callable(z) else z
        if z is None or n == 0:
            return {metric: {} for metric in metrics}
        return dict.fromkeys(metrics, arms_with(n, **z if isinstance(z, dict) else {"new": z}))


def judge(rules, known_at, on=60):
    """The decision on a day, from no record."""
    now = known_at(day(on))
    return decide(rules, update_record(rules, Record(), now, known_at), now)


def look_days(decision):
    return [days_to(look.at) for look in decision.looks]


def one_look(rules, metrics, now=None):
    """The decision at a first look that sees these moments. Open windows show `now`."""

    class Given(Observations):
        def __init__(self, at):
            self.at = at

        def users(self, subset):
            return {arm: m.n for arm, m in next(iter(self._seen(subset).values())).items()}

        def entry_days(self):
            return [EntryDay(START.date(), sum(m.n for m in next(iter(metrics.values())).values()))]

        def measure(self, names, subset):
            return {name: self._seen(subset).get(name, {}) for name in names}

        def _seen(self, subset):
            return metrics if subset.entered_by else now or metrics

    return judge(rules, Given, on=16)
