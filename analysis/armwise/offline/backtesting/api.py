"""`armwise.offline.backtest`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.catalogue import read_catalogue
from armwise.files.tables import Source
from armwise.model.experiment import Experiment
from armwise.offline.backtesting.against_live import against_live, check_arms, showing_arms
from armwise.offline.backtesting.contest import Contest, Contestant
from armwise.offline.backtesting.scores import Metrics
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.recommenders.loading import (
    BESTSELLERS,
    USER_ITEM_BIAS,
    Served,
    baselines,
    by_name,
    load_factory,
)
from armwise.offline.recommenders.past_interactions import Dataset, Names, log_dataset
from armwise.offline.recommenders.protocol import Factory
from armwise.offline.scoring.settings import check_setting
from armwise.offline.splitting.api import dataset_of, moment_of, size_of, summarise
from armwise.offline.splitting.methods import folds_of
from armwise.offline.splitting.scheme import Scheme
from armwise.queries.extracts import item_categories
from armwise.queries.source import EventLog
from armwise.reporting.api import Events, event_log, experiment_of, report
from armwise.results.backtest import Backtest, Entry, Method

Recommenders = Mapping[str, Factory | str] | Sequence[Factory | str] | Factory | str

_FOLDS = 5
# These hide the end of each user's history, which one fold covers as the literature does.
_ONE_FOLD = ("last", "leave-one-out")


def backtest(
    data: Source | None = None,
    recommenders: Recommenders = (),
    *,
    events: Events | None = None,
    experiment: Experiment | str | Path | None = None,
    catalogue: Source | None = None,
    by: Method = "time",
    share: float | None = None,
    folds: int | None = None,
    at: datetime | str | float | None = None,
    given: int = 0,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    time: str | None = None,
    metrics: Sequence[str] | None = None,
    cutoff: int | None = None,
    liked: float | None = None,
    max_users: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda text: None,
) -> Backtest:
    """Split, train, recommend and score, beside the baselines. `split` explains its own settings.

    Args:
        data: A path or a table with `user`, `item` and perhaps `rating` and `time`.
        recommenders: Factories or `module:factory` texts: one, a list, or a mapping by name.
        events: Armwise's own events, in place of `data`.
        experiment: Score its arms, named in `recommenders`, on the `events` before its start,
            and set that beside its live result.
        catalogue: A path or a table with each `item` and its `category`, for diversity.
        folds: 5 by default, and 1 for last and leave-one-out.
        metrics: Such as `ndcg@20` and `rmse`. The first ranks the table.
        cutoff: The length of a list, for metrics that give none; 10, or the experiment's.
        liked: The lowest rating that is relevant; 4 of 5, or the experiment's.
        max_users: Score a random sample of this many users in each fold.
        progress: Hears what is being done.
    """
    check_setting("max_users", max_users, above=0)
    if folds is None:
        folds = 1 if by in _ONE_FOLD else _FOLDS
    scheme = Scheme(by=by, share=share, folds=folds, seed=seed, at=moment_of(at), given=given)
    own = {name: load_factory(spec, seed) for name, spec in by_name(recommenders).items()}
    names = Names(user=user, item=item, rating=rating, time=time)
    live, control = None, None
    # `given_log` keeps the converted files of the events for as long as they are read.
    log = given_log = EventLog() if events is None else event_log(events)
    if catalogue is not None:
        log = replace(given_log, catalogue=read_catalogue(catalogue))
    if experiment is None:
        dataset = dataset_of(data, None if events is None else log, names, scheme, liked)
        if liked is not None and events is None and dataset.interactions.rating is None:
            raise InputError(f"`liked` is for ratings, and {dataset.name} has none")
    else:
        if events is None or data is not None:
            raise InputError("an `experiment` is backtested on its `events`, not on a table")
        defined = experiment_of(experiment)
        check_arms(defined, own)
        if defined.start is None:
            raise InputError(
                f"{defined.key} has no `start`, so there is no time before it to score"
            )
        dataset = log_dataset(log, defined.plan.liked if liked is None else liked, defined.start)
        cutoff = defined.plan.cutoff if cutoff is None else cutoff
        control = defined.control if defined.control in showing_arms(defined) else None
        progress("Making the live report")
        live = defined, report(defined, log, datetime.now(UTC))

    has_ratings = dataset.interactions.rating is not None
    categories = item_categories(log)
    chosen = Metrics.of(metrics, 10 if cutoff is None else cutoff, has_ratings, bool(categories))
    result = _run(dataset, scheme, own, chosen, categories, liked, max_users, control, progress)
    if live is None:
        return result
    beside = against_live(live[0], result.recommenders, chosen.about, live[1])
    return msgspec.structs.replace(result, live=beside)


def _run(
    dataset: Dataset,
    scheme: Scheme,
    own: Mapping[str, Factory],
    metrics: Metrics,
    categories: pa.Table,
    liked: float | None,
    max_users: int | None,
    reference: str | None,
    progress: Callable[[str], None],
) -> Backtest:
    data = dataset.interactions
    contestants = {
        name: Contestant(factory, "url" if isinstance(factory, Served) else "python")
        for name, factory in own.items()
    }
    usual = USER_ITEM_BIAS if next(iter(metrics.about)) in metrics.of_ratings else BESTSELLERS
    for baseline, factory in baselines(ratings=data.rating is not None, seed=scheme.seed).items():
        name = f"{baseline} (baseline)" if baseline in own else baseline
        contestants[name] = Contestant(factory, "baseline")
        usual = name if baseline == usual else usual

    contest, sizes = Contest(data, contestants, metrics, liked, categories), []
    for number, fold in enumerate(folds_of(data, scheme), 1):
        sizes.append(size_of(fold))
        test = _sample(fold.test, max_users, np.random.default_rng([scheme.seed, number]))
        contest.run(fold.train, test, f"Fold {number} of {scheme.folds}: ", progress)
    entries = contest.entries(reference or usual, scheme.seed)
    return Backtest(
        split=summarise(dataset, scheme, sizes),
        metrics=list(metrics.about),
        liked=None if data.rating is None else contest.liked,
        lists=contest.lists,
        cold_lists=contest.cold_lists,
        reference=reference or usual,
        recommenders=entries,
        warnings=_warnings(entries, contest),
    )


def _sample(test: Interactions, most: int | None, rng: np.random.Generator) -> Interactions:
    if most is None:
        return test
    return test.take(np.flatnonzero(rng.permutation(len(test.user_ids))[test.user] < most))


def _warnings(entries: Mapping[str, Entry], contest: Contest) -> list[str]:
    """What could make the order of the table mislead."""
    warnings = [
        f"{name} is behind a URL, so Armwise could not train it, and it may have been trained on "
        "the hidden data. Its scores are then too high, or too low if it leaves out what a user "
        "has already met."
        for name, entry in entries.items()
        if entry.origin == "url"
    ]
    if contest.cold_lists > contest.lists / 2:
        warnings.append(
            "Most of the users scored have no training data, so there is little to personalise. "
            "A split by last scores only users with a history."
        )
    return warnings
