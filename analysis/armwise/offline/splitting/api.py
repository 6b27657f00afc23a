"""`armwise.offline.split`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa

from armwise.errors import InputError
from armwise.files.names import named
from armwise.files.tables import Source
from armwise.model.plan import Plan
from armwise.offline.recommenders.past_interactions import Dataset, Names, log_dataset, read_dataset
from armwise.offline.splitting.methods import Fold, folds_of
from armwise.offline.splitting.scheme import Scheme
from armwise.reporting.api import Events, event_log
from armwise.reporting.given_time import given_time
from armwise.results.backtest import FoldSummary, Method, SplitSummary

KFOLD_FOLDS = 5


@dataclass(frozen=True)
class Part:
    """One fold as Arrow tables: user, item, rating and time, then the source's other columns."""

    train: pa.Table
    test: pa.Table


@dataclass(frozen=True)
class Split:
    """The folds, and their sizes."""

    folds: list[Part]
    summary: SplitSummary


def split(
    data: Source | None = None,
    by: Method = "time",
    *,
    events: Events | None = None,
    share: float | None = None,
    folds: int | None = None,
    at: datetime | str | float | None = None,
    given: int = 0,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    time: str | None = None,
    seed: int = 0,
) -> Split:
    """Hide part of the data. No hidden user-item pair is in its fold's training data.

    Args:
        data: A path or a table with `user`, `item` and perhaps `rating` and `time`.
        by: time, last, leave-one-out, random, kfold or users.
        events: Armwise's own events, in place of `data`.
        share: The part to hide; 0.2 by default.
        folds: 1 by default, and 5 for kfold.
        at: By time, the moment from which to hide, in place of `share`.
        given: By users, how many items of each held-out user stay in training.
        user, item, rating, time: Columns that have unusual names. The last two may be "none".
        seed: Of the random choices.
    """
    if folds is None:
        folds = KFOLD_FOLDS if by == "kfold" else 1
    scheme = Scheme(by=by, share=share, folds=folds, seed=seed, at=moment_of(at), given=given)
    names = Names(user=user, item=item, rating=rating, time=time)
    dataset = dataset_of(data, events, names, scheme)
    parts, sizes = [], []
    for fold in folds_of(dataset.interactions, scheme):
        parts.append(Part(dataset.table.take(fold.train.row), dataset.table.take(fold.test.row)))
        sizes.append(size_of(fold))
    return Split(parts, summarise(dataset, scheme, sizes))


def dataset_of(
    data: Source | None,
    events: Events | None,
    names: Names,
    scheme: Scheme,
    liked: float | None = None,
) -> Dataset:
    """The interactions of whichever source was given."""
    if events is None and data is not None:
        dataset = read_dataset(data, names)
        if (column := dataset.possible_time) and scheme.goes_by_order:
            raise InputError(
                f"{dataset.name} has no `time` column, but {named(column)} could be one: give "
                f"--time '{column}', or --time none to split without times"
            )
        return dataset
    if events is None or data is not None:
        raise InputError("give either a table of ratings or clicks, or `events`")
    if names != Names():
        raise InputError(
            "`user`, `item`, `rating` and `time` name columns of a table, not of events"
        )
    return log_dataset(event_log(events), Plan().liked if liked is None else liked)


def moment_of(at: datetime | str | float | None) -> datetime | None:
    """A date or time in UTC, which is also what one without an offset is taken to be in."""
    return None if at is None else given_time(at, "at", offset_needed=False)


def size_of(fold: Fold) -> FoldSummary:
    """A fold's counts."""
    times = fold.test.time
    return FoldSummary(
        train_rows=len(fold.train),
        test_rows=len(fold.test),
        test_users=len(fold.test.user_ids),
        cold_users=len(set(fold.test.user_ids).difference(fold.train.user_ids)),
        repeats=fold.repeats,
        first_hidden=None if times is None else datetime.fromtimestamp(times.min(), UTC),
    )


def summarise(dataset: Dataset, scheme: Scheme, sizes: Iterable[FoldSummary]) -> SplitSummary:
    """The data and its folds, with what a reader should know of them."""
    data, folds, notes = dataset.interactions, list(sizes), list(dataset.notes)
    if len(folds) < scheme.folds:
        notes.append(f"Rows of one moment stay together, which leaves {len(folds)} folds.")
    if repeats := sum(fold.repeats for fold in folds):
        notes.append(f"Hidden rows are left out where their pair is also in training: {repeats:,}.")
    if data.time is not None and scheme.by != "time":
        notes.append("Training holds rows from after hidden ones. Only a split by time does not.")
    if data.time is None and scheme.goes_by_order:
        notes.append("There are no times, so each user's hidden items were drawn at random.")
    if column := dataset.possible_time:
        notes.append(f"{named(column)} was not read as the time. If it is, give --time '{column}'.")
    return SplitSummary(
        source=dataset.name,
        rows=len(data),
        users=len(data.user_ids),
        items=len(data.item_ids),
        by=scheme.by,
        about=scheme.about(data.time is not None),
        seed=scheme.seed,
        folds=folds,
        notes=notes,
    )
