"""Score predicted ratings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from armwise.errors import InputError
from armwise.files.tables import Source
from armwise.offline.scoring.curves import threshold_curves
from armwise.offline.scoring.matching import check_ids_meet
from armwise.offline.scoring.names import predict_metrics
from armwise.offline.scoring.pairs import Mask, Pairs, places_in
from armwise.offline.scoring.rated import Predicted, predicted_share
from armwise.offline.scoring.results import Coverage, Evaluation, PerUser
from armwise.offline.scoring.runs import Runs, name_runs, read_predictions
from armwise.offline.scoring.settings import (
    check_seed,
    check_setting,
    default_liked,
    default_top_rating,
)
from armwise.offline.scoring.significance import compare_runs, pair_runs
from armwise.offline.scoring.tally import UserScores, reasons_of, scores_of, values_by_user
from armwise.offline.scoring.truth import read_truth
from armwise.ranking.order import Floats


def predict(
    truth: Source,
    runs: Runs,
    metrics: Sequence[str] | None = None,
    *,
    liked: float | None = None,
    top_rating: float | None = None,
    fallback: float | Source | None = None,
    truth_format: str | None = None,
    baseline: str | None = None,
    all_pairs: bool = False,
    seed: int = 0,
) -> Evaluation:
    """Score predicted ratings against the real ones, and compare the runs.

    Args:
        truth: A path or a table with `user`, `item` and `rating`.
        runs: One, a list, or a mapping by name, each with `user`, `item` and `prediction`.
        metrics: Names such as `rmse` and `mae_user`.
        liked: The threshold for a rating and for a prediction: by default 4 of 5, or 0.5 of 1.
        top_rating: The top of the scale, for `reversals`: by default 1, 5, 10 or 100.
        fallback: A number or predictions that fill a run's gaps; by default its own mean.
        truth_format: Needed only where the content leaves it open; the error then says so.
        baseline: The run that the others are compared with; by default the first.
        all_pairs: Compare every run with every other.
        seed: Of the bootstrap and the randomisation test.
    """
    check_setting("liked", liked)
    check_setting("top_rating", top_rating, above=0)
    check_seed(seed)
    about, sources = predict_metrics(metrics), name_runs(runs)
    pairs = pair_runs(list(sources), baseline, all_pairs)
    read = read_truth(truth, truth_format, ratings_first=True)
    ratings, notes = read.grades, list(read.notes)
    top_rating = top_rating or default_top_rating(read)
    if liked is None:
        liked = default_liked(replace(read, ratings=True), top_rating)
    users, size = ratings.user_codes, len(ratings.users)

    def beside(predictions: Floats, rows: Mask) -> Predicted:
        values = ratings.values[rows]
        return Predicted(
            users[rows], values, predictions[rows], size, liked, top_rating, read.unary
        )

    def tally(predicted: Predicted) -> dict[str, UserScores]:
        return {metric: predicted.tally(metric) for metric in about if metric != "coverage"}

    aligned, coverage = {}, {}
    for name, source in sources.items():
        run, own_notes = read_predictions(source, name)
        notes += check_ids_meet(ratings, run)
        aligned[name] = _align(run, ratings)
        coverage[name] = _coverage(run, ratings, aligned[name])
        notes += own_notes
    covered = {name: ~np.isnan(values) for name, values in aligned.items()}
    own = {name: beside(aligned[name], covered[name]) for name in sources}
    tallies = {}
    for name, predicted in own.items():
        scored = tally(predicted) | {"coverage": predicted_share(ratings, covered[name])}
        tallies[name] = {metric: scored[metric] for metric in about}

    shared = np.all(list(covered.values()), axis=0)
    common = filled = None
    if shared.all():
        tested = {metric: about[metric] for metric in about if metric != "coverage"}
        comparisons = compare_runs(tallies, tested, pairs, "all", seed)
    else:
        stand_in, words = _fallback(fallback, ratings, ~shared)
        notes.append(f"Where a run has no prediction, the filled scores use {words}.")
        everything = np.ones(len(ratings), bool)
        filled = {n: tally(beside(_fill(p, stand_in), everything)) for n, p in aligned.items()}
        comparisons = compare_runs(filled, about, pairs, "filled", seed)
        if pairs and shared.any():
            common = {name: tally(beside(values, shared)) for name, values in aligned.items()}
            comparisons += compare_runs(common, about, pairs, "common", seed)

    graded = {} if read.unary else own
    return Evaluation(
        kind="predict",
        truth=ratings.name,
        users=size,
        judgements=len(ratings),
        liked=liked,
        runs=scores_of(tallies),
        reasons=reasons_of(tallies),
        metrics=about,
        coverage=coverage,
        common=scores_of(common) if common else None,
        common_size=int(shared.sum()) if common else None,
        filled=scores_of(filled) if filled else None,
        comparisons=comparisons,
        confusion={name: predicted.confusion() for name, predicted in graded.items()},
        curves={name: threshold_curves(p.was_liked, p.predictions) for name, p in graded.items()},
        notes=notes,
        per_user=PerUser(users=ratings.users.to_pylist(), values=values_by_user(tallies)),
    )


def _align(run: Pairs, ratings: Pairs) -> Floats:
    """The prediction for each rating, or NaN."""
    rows = run.rows_of(ratings)
    if (rows < 0).all():
        raise InputError(
            f"{run.name} predicts none of the ratings in {ratings.name}, though they share users "
            "and items. Check that both are of the test part of one split"
        )
    return np.where(rows >= 0, run.values[rows], np.nan)


def _coverage(run: Pairs, ratings: Pairs, predictions: Floats) -> Coverage:
    covered = ~np.isnan(predictions)
    return Coverage(
        users_without_results=int((np.bincount(ratings.user_codes, covered) == 0).sum()),
        users_not_in_truth=int((places_in(ratings.users, run.users) < 0).sum()),
        unjudged=float(1 - covered.sum() / len(run)),
    )


def _fallback(
    fallback: float | Source | None, ratings: Pairs, gaps: Mask
) -> tuple[Floats | float | None, str]:
    """What fills the gaps, and words for it. The truth's own mean would leak the answers."""
    if fallback is None:
        return None, "its own mean prediction (see --fallback)"
    if isinstance(fallback, int | float):
        check_setting("fallback", float(fallback))
        return float(fallback), f"{float(fallback):g}"
    run, _ = read_predictions(fallback, "the fallback")
    check_ids_meet(ratings, run)
    values = _align(run, ratings)
    if unfilled := np.isnan(values[gaps]).sum():
        raise InputError(
            f"{run.name} has no prediction for {unfilled:,} of the ratings that it must fill in: "
            "give a fallback that covers them, or a number"
        )
    return values, run.name


def _fill(predictions: Floats, stand_in: Floats | float | None) -> Floats:
    fill = np.nanmean(predictions) if stand_in is None else stand_in
    return np.where(np.isnan(predictions), fill, predictions)
