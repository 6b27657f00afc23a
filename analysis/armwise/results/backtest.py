"""What a backtest found, and how offline scores have fared against live results."""

from datetime import datetime
from typing import Literal

import msgspec

from armwise.results.decision import Verdict
from armwise.results.effects import Interval

Method = Literal["time", "last", "leave-one-out", "random", "kfold", "users"]
Origin = Literal["baseline", "python", "url"]


class FoldSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The size of one fold. Cold users have hidden items and no training data."""

    train_rows: int
    test_rows: int
    test_users: int
    cold_users: int
    # Events in the hidden part that were dropped because their pair is also in training.
    repeats: int
    first_hidden: datetime | None


class SplitSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The data, and how it was divided."""

    source: str
    rows: int
    users: int
    items: int
    by: Method
    about: str
    seed: int
    folds: list[FoldSummary]
    notes: list[str]


class Score(msgspec.Struct, frozen=True, kw_only=True):
    """One metric over all folds together, in each fold, and the folds' standard deviation."""

    value: float | None
    sd: float | None = None
    folds: list[float | None] = []
    reason: str | None = None


class Gain(msgspec.Struct, frozen=True, kw_only=True):
    """The leading metric less the reference's, paired by user. `p_adjusted` is Holm's."""

    diff: float | None
    diff_ci: Interval | None
    p_adjusted: float | None
    # None unless the adjusted test tells the two apart.
    better: bool | None


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """One recommender's row of the table."""

    origin: Origin
    scores: dict[str, Score]
    gain: Gain | None
    train_seconds: float
    ms_per_list: float | None
    distinct_items: int | None
    # Lists: replaced by bestsellers for a cold user; empty; cleared of training items.
    fallbacks: int
    empty_lists: int
    filtered_lists: int
    # The share of hidden ratings that it predicted. The training mean stands in for the rest.
    predicted: float | None


class ArmOutcome(msgspec.Struct, frozen=True, kw_only=True):
    """An arm against the control: offline before the start, and live."""

    offline_lift: dict[str, float | None]
    live_lift: float | None
    live_lift_ci: Interval | None


class AgainstLive(msgspec.Struct, frozen=True, kw_only=True):
    """A backtest of an experiment's arms beside its live result. Blind, it holds no outcome."""

    experiment: str
    control: str
    checksum: str
    primary: str
    blind: bool
    verdict: Verdict
    winner: str | None
    arms: dict[str, ArmOutcome]
    # Metric -> arm -> offline score; and the arm that each metric puts first, None for a tie.
    scores: dict[str, dict[str, float]]
    picks: dict[str, str | None]


class Backtest(msgspec.Struct, frozen=True, kw_only=True):
    """Recommenders, best first by the first metric."""

    split: SplitSummary
    metrics: list[str]
    liked: float | None
    # Users with a relevant hidden item, summed over the folds, and the cold among them.
    lists: int
    cold_lists: int
    reference: str
    recommenders: dict[str, Entry]
    live: AgainstLive | None = None
    warnings: list[str]


class SavedPicks(msgspec.Struct, frozen=True, kw_only=True):
    """What the data folder keeps of an experiment's backtest. It holds no live outcome."""

    format: int = 1
    experiment: str
    checksum: str
    scores: dict[str, dict[str, float]]
    picks: dict[str, str | None]
    # Whether an arm was called over HTTP, and so may have been trained on the hidden data.
    by_url: bool


class MetricRecord(msgspec.Struct, frozen=True, kw_only=True):
    """An offline metric picked the live winner in `picked` of `experiments`."""

    metric: str
    picked: int
    experiments: int
    missed: list[str]


class TrackRecord(msgspec.Struct, frozen=True, kw_only=True):
    """How far offline metrics can be believed, by the experiments that have a backtest."""

    metrics: list[MetricRecord]
    decided: list[str]
    undecided: list[str]
    # The decided experiments in which an arm may have been trained on the hidden data.
    by_url: list[str] = []
