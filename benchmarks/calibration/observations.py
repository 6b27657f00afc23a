"""Answers the verdict's questions from a simulated log's arrays, as the SQL does from events."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from armwise.queries.source import HISTORY
from armwise.results.record import Folds
from armwise.stats import Moments
from armwise.verdict.observations import FOLDS, ByArm, DailyCounts, EntryDay, Observations, Subset
from armwise.verdict.rules import Rules
from armwise.verdict.schedule import DAY, LONGEST_REFUND_WAIT
from benchmarks.calibration.log import SLATE_SIZE, START, Events, Log, Orders, days_to

_SHARES = ("conversion", "uptake")
_EVENT_TYPES = {
    "conversion": ("conversion",),
    "revenue": ("conversion",),
    "ctr": ("click", "impression"),
    "clicks": ("click",),
    "clicks_all": ("click",),
    "uptake": ("click",),
}
# Each user's values by the names that `Moments.from_arrays` has for them.
Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Users:
    """Some users of one arm, in the order of entry. The arm's other users have only zeros."""

    position: np.ndarray
    entry: np.ndarray
    values: Values


class Simulated:
    """One run, with what its moments share. `at` gives what was known at one of them."""

    def __init__(self, log: Log, rules: Rules) -> None:
        self.log, self.rules = log, rules
        self.window = rules.primary.period / DAY
        self.stop = days_to(rules.stop) if rules.stop else math.inf
        self.members = [np.flatnonzero(log.arm == place) for place in range(len(log.arms))]
        self.entries = [log.entry[members] for members in self.members]
        self.has_refunds = bool(np.isfinite(log.orders.refunded).any())
        self._kept: dict[Hashable, Any] = {}

    def at(self, moment: datetime, *, limited: bool = True) -> "ArrayObservations":
        """Without `limited`, metrics are as the report's table has them."""
        return ArrayObservations(self, moment, limited)

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Computes only the first time that it is given a key."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]


class ArrayObservations(Observations):
    """It knows the metrics of `_EVENT_TYPES`."""

    def __init__(self, run: Simulated, at: datetime, limited: bool) -> None:
        self.at, self._run, self._log, self._limited = at, run, run.log, limited
        self._now = days_to(at)
        self._end = min(self._now, run.stop)

    def users(self, subset: Subset) -> Mapping[str, int]:
        arms = zip(self._log.arms, self._run.entries, strict=True)
        return {arm: len(entry[self._among(entry, subset)]) for arm, entry in arms}

    def entry_days(self) -> Sequence[EntryDay]:
        entry = self._log.entry[self._among(self._log.entry, Subset())]
        if not len(entry):
            return []
        days = enumerate(np.split(entry, entry.searchsorted(np.arange(int(entry[-1])) + 1)))
        return [
            EntryDay(START.date() + day * DAY, len(some), some.sum() / len(some) - day)
            for day, some in days
            if len(some)
        ]

    def measure(self, metrics: Sequence[str], subset: Subset) -> Mapping[str, ByArm]:
        counts, found = self.users(subset), {}
        for metric in metrics:
            arms = zip(counts, self._judged(metric, subset), strict=True)
            found[metric] = {arm: _moments(users.values, counts[arm]) for arm, users in arms}
        return found

    def folds(self, subset: Subset) -> Mapping[str, Folds]:
        found = {}
        for place, users in enumerate(self._judged(self._run.rules.primary.metric, subset)):
            everyone = self._run.members[place][self._among(self._run.entries[place], subset)]
            sums = (
                np.bincount(users.position % FOLDS, users.values["numer"], FOLDS),
                np.bincount(everyone % FOLDS, users.values.get("denom"), FOLDS),
            )
            found[self._log.arms[place]] = Folds(*(one.astype(float).tolist() for one in sums))
        return found

    def refund_wait(self) -> timedelta:
        if not self._run.has_refunds:
            return timedelta()
        orders, today = self._log.orders, int(self._now)
        ordered, lags = np.floor(orders.time), np.arange(LONGEST_REFUND_WAIT.days + 1)
        old_enough = np.sort(ordered).searchsorted(today - lags)
        back = orders.refunded < today
        lag = (np.floor(orders.refunded[back]) - ordered[back]).astype(int)
        refunded = np.bincount(lag, minlength=len(lags))[: len(lags)]
        shares = (old_enough >= 30) * refunded / np.maximum(old_enough, 1)
        to_come = shares[::-1].cumsum()[::-1]
        too_young = to_come >= 0.05 * max(1 - to_come[0], 0.05)
        return min(int(too_young.sum()) * DAY, LONGEST_REFUND_WAIT)

    def daily_counts(self) -> Sequence[DailyCounts]:
        judged = [criterion.metric for criterion in self._run.rules.judged]
        kinds = dict.fromkeys(kind for metric in judged for kind in _EVENT_TYPES[metric])
        return [self._daily(kind, with_other_lists="clicks_all" in judged) for kind in kinds]

    def fallbacks(self, subset: Subset) -> ByArm:
        slates = self._log.slates
        if not slates.fallback.any():
            return {}
        arms = zip(self._log.arms, self._chosen("fallback_rate", subset), strict=True)
        return {arm: Moments.from_arrays(**users.values) for arm, users in arms}

    def sign_ins(self, subset: Subset) -> ByArm:
        signed_in = self._log.signed_in < self._now
        if not signed_in.any():
            return {}
        bought = self._sum(self._log.orders, subset, self._now) > 0
        found = {}
        for place, arm in enumerate(self._log.arms):
            users = self._run.members[place][self._among(self._run.entries[place], subset)]
            found[arm] = Moments.from_arrays(signed_in[users[~bought[users]]])
        return found

    def _among(self, entry: np.ndarray, subset: Subset) -> slice | np.ndarray:
        """Which of some entries, in order, are the subset's."""
        first, end = 0, entry.searchsorted(self._end)
        if subset.entered_after:
            first = entry.searchsorted(days_to(subset.entered_after), "right")
        if subset.entered_by:
            end = min(end, entry.searchsorted(days_to(subset.entered_by), "right"))
        if not subset.without_entrants_of:
            return slice(first, end)
        return first + np.flatnonzero(_outside(entry[first:end], subset.without_entrants_of))

    def _judged(self, metric: str, subset: Subset) -> list[_Users]:
        arms = self._chosen(metric, subset)
        if not self._limited:
            return arms
        values = [dict(users.values) for users in arms]
        if "denom" in values[0]:
            limit = _limit([arm["denom"] for arm in values])
            for arm in values:
                scale = np.minimum(1, limit / np.maximum(arm["denom"], 1))
                arm["numer"], arm["denom"] = arm["numer"] * scale, arm["denom"] * scale
        for name in () if metric in _SHARES else ("numer", "numer_covariate"):
            limit = _limit([arm[name] for arm in values])
            for arm in values:
                arm[name] = np.minimum(arm[name], limit)
        return [replace(users, values=arm) for users, arm in zip(arms, values, strict=True)]

    def _chosen(self, metric: str, subset: Subset) -> list[_Users]:
        """A closed window stays as it is but for refunds, so every look can share the sums."""
        closed = subset.entered_by and days_to(subset.entered_by) + self._run.window <= self._end
        changing = metric == "revenue" and self._run.has_refunds
        until = math.inf if closed and not changing else self._now
        key = (metric, until, subset.without_events_of, subset.ages, subset.without_later_ids)
        chosen = []
        for users in self._run.once(key, lambda: self._by_arm(self._values(metric, subset, until))):
            some = self._among(users.entry, subset)
            values = {name: column[some] for name, column in users.values.items()}
            chosen.append(_Users(users.position[some], users.entry[some], values))
        return chosen

    def _by_arm(self, values: Values) -> list[_Users]:
        """Most users buy nothing, so a plain mean keeps only those who have something."""
        arms = self._run.members
        if "denom" not in values:
            active = np.flatnonzero(values["numer"] + values["numer_covariate"] > 0)
            arms = [active[self._log.arm[active] == place] for place in range(len(arms))]
        return [
            _Users(users, self._log.entry[users], {name: v[users] for name, v in values.items()})
            for users in arms
        ]

    def _values(self, metric: str, subset: Subset, until: float) -> Values:
        orders, slates, others = self._log.orders, self._log.slates, self._log.other_clicks
        if metric == "conversion":
            return {
                "numer": np.sign(self._sum(orders, subset, until)),
                "numer_covariate": np.sign(self._past(orders)),
            }
        if metric == "revenue":
            net = orders.value * (orders.refunded >= until)
            return {
                "numer": self._sum(orders, subset, until, net),
                "numer_covariate": self._past(orders, net),
            }
        if metric == "fallback_rate":
            numer = self._sum(slates, subset, until, slates.fallback)
            return {"numer": numer, "denom": self._sum(slates, subset, until)}
        values = {"numer": self._sum(self._clicks, subset, until)}
        values["numer_covariate"] = self._run.once("past clicks", lambda: self._past(others))
        if metric == "ctr":
            values["denom"] = SLATE_SIZE * self._sum(slates, subset, until)
        elif metric == "clicks_all":
            values["numer"] += self._sum(others, subset, until)
        elif metric == "uptake":
            values["numer"] = np.sign(values["numer"])
        return values

    @cached_property
    def _clicks(self) -> Events:
        return self._run.once("clicks", lambda: self._log.slates[self._log.slates.clicked])

    def _counted(self, events: Events, subset: Subset, until: float) -> np.ndarray:
        """Which events are in their user's window, and known to be theirs."""
        age = self._age(events)
        opens, closes = (end / DAY for end in subset.ages) if subset.ages else (0, self._run.window)
        counted = (age >= opens) & (age < closes) & (events.time < min(until, self._run.stop))
        if subset.without_events_of:
            counted &= _outside(events.time, subset.without_events_of)
        if isinstance(events, Orders):
            joined = self._log.signed_in[events.user] < until
            counted &= ~events.elsewhere | (joined & (not subset.without_later_ids))
        return counted

    def _age(self, events: Events) -> np.ndarray:
        return self._run.once(id(events), lambda: events.time - self._log.entry[events.user])

    def _sum(self, events: Events, subset: Subset, until: float, values: Any = 1.0) -> np.ndarray:
        counted = self._counted(events, subset, until)
        return np.bincount(events.user, counted * values, len(self._log.entry))

    def _past(self, events: Events, values: Any = 1.0) -> np.ndarray:
        """Nobody in the shop signs in before entry, so history under an account never counts."""
        counted = (self._age(events) < 0) & (self._age(events) >= -HISTORY.days)
        if isinstance(events, Orders):
            counted &= ~events.elsewhere
        return np.bincount(events.user, counted * values, len(self._log.entry))

    def _daily(self, kind: str, *, with_other_lists: bool) -> DailyCounts:
        log = self._log
        sources = {"conversion": [log.orders], "impression": [log.slates]}.get(kind) or [
            self._clicks,
            *([log.other_clicks] if with_other_lists else []),
        ]
        counted = [(events, self._counted(events, Subset(), self._now)) for events in sources]
        user = np.concatenate([events.user[mask] for events, mask in counted])
        day = np.concatenate([events.time[mask] for events, mask in counted]).astype(int)
        counts = np.bincount(user)[user]
        limited = np.minimum(counts, _limit([np.bincount(user)]))
        shape = (len(log.arms), int(self._now) + 1, int(self._run.window) + 1)
        cells = np.ravel_multi_index((log.arm[user], day, day - log.entry[user].astype(int)), shape)
        weights = limited / counts
        events = np.bincount(cells, weights, math.prod(shape)).reshape(shape)
        return DailyCounts(
            event_type=kind,
            ages=(0, self._run.window),
            first_day=START.date(),
            events=dict(zip(log.arms, events, strict=True)),
            clustering=float(weights @ limited / weights.sum()) if len(user) else 1,
        )


def _outside(times: np.ndarray, periods: Sequence[tuple[datetime, datetime]]) -> np.ndarray:
    inside = [(times >= days_to(start)) & (times < days_to(end)) for start, end in periods]
    return ~np.any(inside, axis=0)


def _limit(arms: list[np.ndarray]) -> float:
    """Three times the 99th percentile of the users who have any, or their fifth-largest value."""
    values = np.concatenate(arms)
    values = np.sort(values[values > 0])
    if len(values) < 5:
        return math.inf
    whole, part = divmod(0.99 * (len(values) - 1), 1)
    below, above = values[int(whole) : int(whole) + 2]
    return 3 * min(below + part * (above - below), values[-5])


def _moments(values: Values, users: int) -> Moments:
    """Of so many users, of whom those without values have zeros."""
    return Moments.from_arrays(**values) + Moments.from_summary(users - len(values["numer"]), 0, 0)
