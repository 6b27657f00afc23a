"""`armwise.offline.policy`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from armwise.errors import InputError
from armwise.files.tables import Source
from armwise.model.experiment import Experiment
from armwise.model.values import MAX_SLATE_ITEMS
from armwise.offline.off_policy import targets as choices
from armwise.offline.off_policy.explored_log import read_explored
from armwise.offline.off_policy.judging import check_log, judge
from armwise.offline.off_policy.shown import Choices, Shown
from armwise.offline.off_policy.table_log import chances, read_log
from armwise.offline.off_policy.target_table import TargetTable
from armwise.offline.recommenders.calling import Trained
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.recommenders.loading import Served, by_name, load_factory
from armwise.offline.recommenders.past_interactions import Dataset, Names, log_dataset, read_dataset
from armwise.offline.recommenders.protocol import Factory
from armwise.offline.scoring.settings import check_seed
from armwise.queries.source import EventLog
from armwise.reporting.api import Events, event_log, experiment_of, report
from armwise.results.policy import PolicyReport

Target = Factory | Source | str
UNIFORM, LOGGED, LIVE_ORDER = "uniform", "logged", "live order"


def policy(
    log: Source | None = None,
    targets: Mapping[str, Target] | Sequence[Target] | Target = (),
    *,
    events: Events | None = None,
    experiment: Experiment | str | Path | None = None,
    arm: str | None = None,
    rerank: bool = False,
    target_columns: Sequence[str] = (),
    reward: str | None = None,
    train: Source | None = None,
    rating: str | None = None,
    alpha: float = 0.05,
    seed: int = 0,
) -> PolicyReport:
    """Estimate the mean reward per item shown of policies that were never live.

    A policy that the log cannot judge has a `reason` in place of estimates. If it can judge none
    of those asked for, that is an InputError.

    Args:
        log: A path or a table with `item`, `propensity`, `reward` or `click`, and perhaps
            `position`, `user` and `request`.
        targets: One, a list or a mapping by name of: "uniform", a table of lists or of chances,
            a factory, `module:factory` or a baseline's name.
        events: Armwise's own events, in place of `log`.
        experiment: The experiment whose explored slates are in `events`.
        arm: Use only this arm's explored slates.
        rerank: Judge each target's order of a slate's candidates, not its own list.
        target_columns: Columns of `log` that each hold a policy's chance of the row's item.
        reward: The column of rewards, where it has another name.
        train: Ratings or clicks for factories; by default the events before the first explored.
        rating: The column of ratings in `train`, where it has an unusual name; or "none".
        alpha: Intervals miss this often.
        seed: Of the doubly robust estimate's cross-fitting.
    """
    check_seed(seed)
    if not 1e-6 <= alpha < 0.5:
        raise InputError(f"`alpha` is {alpha:g}: give a small share, such as 0.05")
    named = by_name(targets)
    training: Callable[[], Dataset] = _no_training
    policies: dict[str, Callable[[], Choices]]
    if log is not None and events is None and experiment is None:
        if arm is not None or rerank:
            raise InputError("`arm` and `rerank` need Armwise's own log, which has the candidates")
        shown, table = read_log(log, reward)
        policies = {LOGGED: partial(choices.as_logged, shown)}
        asked = {c: partial(Choices, chances(table, c, zero_ok=True)) for c in target_columns}
    elif log is None and events is not None and experiment is not None:
        if reward is not None or target_columns:
            raise InputError("`reward` and `target_columns` name columns of a table, not of events")
        defined, logged = experiment_of(experiment), event_log(events)
        _check_arm(defined, logged, arm)
        shown, first = read_explored(logged, defined, arm)
        training = partial(log_dataset, logged, defined.plan.liked, first)
        policies, asked = {LIVE_ORDER: partial(choices.of_lists, shown, choices.live_order)}, {}
    else:
        raise InputError(
            "give either a table with propensities, or an `experiment` and its `events`"
        )
    check_log(shown)

    if train is not None:
        training = partial(read_dataset, train, Names(rating=rating), name="the training data")
    chooser = _Chooser(shown, cache(training), rerank, seed)
    if not named and not asked:
        raise InputError("there is no policy to judge: give a target, such as `uniform`")
    for name, choose in [
        *asked.items(),
        *((n, partial(chooser.of, n, t)) for n, t in named.items()),
    ]:
        if name in policies:
            raise InputError(f"two policies are called {name!r}: give each its own name")
        policies[name] = choose
    result = judge(shown, policies, alpha, seed)
    reasons = {name: result.policies[name].reason for name in [*asked, *named]}
    if all(reasons.values()):
        raise InputError("; ".join(f"cannot judge {name}: {why}" for name, why in reasons.items()))
    return replace(result, notes=[*chooser.notes, *result.notes])


@dataclass(frozen=True)
class _Chooser:
    """Turns whatever names a target into its choices on the log."""

    shown: Shown
    training: Callable[[], Dataset]
    rerank: bool
    seed: int
    notes: list[str] = field(default_factory=list)

    def of(self, name: str, target: Target) -> Choices:
        if isinstance(target, str) and target == UNIFORM:
            return choices.uniform(self.shown)
        if isinstance(target, Served):
            self.notes.append(
                f"{name} is behind a URL and may have been trained on these very clicks, "
                "which would make its estimate too high."
            )
            unknown = Interactions.of([], [])
            lister = choices.model_lister(Trained(name, target, unknown), unknown)
            return self._listed(name, lister, MAX_SLATE_ITEMS)
        if callable(target) or (isinstance(target, str) and not _names_a_file(target)):
            factory, train = load_factory(target, self.seed), self.training().interactions
            self.notes.extend([note for note in self.training().notes if note not in self.notes])
            lister = choices.model_lister(Trained(name, factory, train.copy()), train)
            return self._listed(name, lister, len({*train.item_ids, *self.shown.item_ids}))
        table = TargetTable(target, name, self.shown)
        if not table.has_chances:
            return self._listed(name, table.lister(), MAX_SLATE_ITEMS)
        if self.rerank:
            raise InputError(f"{name} holds chances, and `rerank` needs an order: give a `score`")
        return choices.of_chances(self.shown, table.chances(), same_for_all=table.same_for_all)

    def _listed(self, name: str, lister: choices.Lister, longest: int) -> Choices:
        if not self.rerank:
            return choices.of_lists(self.shown, lister)
        reranker = choices.Reranker(lister, longest)
        chosen = choices.of_lists(self.shown, reranker)
        if reranker.untouched == len(self.shown.occasions):
            raise InputError(
                f"{name} ranks none of the candidates, which have ids such as "
                f"{self.shown.item_ids[0]!r}: check the ids of its users and items"
            )
        note = f"{name} is judged as a re-ranking of the live arm's candidates"
        if reranker.untouched:
            note += f"; {reranker.untouched:,} slates, of which it ranks none, keep the live order"
        self.notes.append(f"{note}.")
        return chosen


def _names_a_file(text: str) -> bool:
    """A mistyped path should be reported as a path."""
    return Path(text).exists() or (":" not in text and ("." in text or os.sep in text))


def _no_training() -> Dataset:
    raise InputError("a recommender must be trained: give `train`, data from before the log")


def _check_arm(experiment: Experiment, log: EventLog, arm: str | None) -> None:
    if arm is None:
        return
    if arm not in experiment.shares:
        raise InputError(f"there is no arm {arm!r}: the arms are {', '.join(experiment.shares)}")
    if experiment.plan.blind and report(experiment, log).blind:
        raise InputError(f"{experiment.key} is blind, and one arm's clicks would show its outcome")
