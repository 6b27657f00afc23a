"""Score ranked lists."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike

import numpy as np

from armwise.errors import InputError
from armwise.files.tables import Source
from armwise.offline.scoring.aggregates import ListScorer
from armwise.offline.scoring.curves import cutoff_curves
from armwise.offline.scoring.found import Found, GradedTruth
from armwise.offline.scoring.matching import check_ids_meet
from armwise.offline.scoring.names import ORDER_METRICS, RANK_METRICS, RankMetric, rank_metrics
from armwise.offline.scoring.ordering import order_tally
from armwise.offline.scoring.results import Evaluation, PerUser
from armwise.offline.scoring.runs import Runs, name_runs, read_run
from armwise.offline.scoring.settings import HALF_LIFE, check_seed, check_setting, default_liked
from armwise.offline.scoring.significance import compare_runs, pair_runs
from armwise.offline.scoring.tally import UserScores, reasons_of, scores_of, values_by_user
from armwise.offline.scoring.truth import Truth, read_truth

# 2 to this power, summed over a list, is still a finite number.
_HIGHEST_EXPONENT = 900


def rank(
    truth: Source,
    runs: Runs,
    metrics: Sequence[str] | None = None,
    *,
    liked: float | None = None,
    binary: bool = False,
    need_relevant: bool = False,
    rated_only: bool = False,
    depth: int | None = None,
    half_life: float = HALF_LIFE,
    truth_format: str | None = None,
    baseline: str | None = None,
    all_pairs: bool = False,
    seed: int = 0,
) -> Evaluation:
    """Score ranked lists against judgements, ratings or clicks, and compare the runs.

    Args:
        truth: A path or a table with `user`, `item` and, but for clicks, `relevance` or `rating`.
        runs: One, a list, or a mapping by name, each with `user`, `item` and `score` or `rank`.
        metrics: Names such as `map` and `ndcg@10`.
        liked: The lowest grade that is relevant: 1, or for ratings 4 of 5.
        binary: Give relevant items a gain of 1 and others 0, in place of their grades.
        need_relevant: Leave out users who have nothing relevant, where they would score 0.
        rated_only: Drop unjudged items from the lists first, which gives rank effectiveness.
        depth: Cut every list to this length.
        half_life: The rank that `ndcg_decay` and `breese` take to be seen half of the time.
        truth_format: Needed only where the content leaves it open; the error then says so.
        baseline: The run that the others are compared with; by default the first.
        all_pairs: Compare every run with every other.
        seed: Of the bootstrap and the randomisation test.
    """
    check_setting("liked", liked)
    check_setting("depth", depth, above=0)
    check_setting("half_life", half_life, above=1)
    check_seed(seed)
    chosen, sources = rank_metrics(metrics), name_runs(runs)
    pairs = pair_runs(list(sources), baseline, all_pairs)

    found, run_notes = {}, []
    with ThreadPoolExecutor(1) as helper:
        judging = helper.submit(
            lambda: _judge(read_truth(truth, truth_format), liked, binary, need_relevant)
        )
        if not isinstance(truth, str | PathLike):
            judging.result()  # only files are known to be safe to read side by side
        for name, source in sources.items():
            try:
                run, own_notes = read_run(source, name)
            finally:
                judged, notes = judging.result()  # a fault in the truth is the one to name
            run_notes += [*own_notes, *check_ids_meet(judged.grades, run)]
            found[name] = Found.of(run, judged, rated_only, depth)
            del run  # only one run at a time is held whole
    if judged.gains.max() > _HIGHEST_EXPONENT and any(m.measure == "ndcg_exp" for m in chosen):
        raise InputError(f"a grade of {judged.gains.max():g} is too high for ndcg_exp: use ndcg")
    notes += run_notes + _no_judged_result(found)

    of_lists = [metric for metric in chosen if metric.measure not in ORDER_METRICS]
    scorer = ListScorer(judged, list(found.values()), of_lists, half_life)
    tallies = {}
    for name, own in found.items():
        scored = scorer.score(own)
        tallies[name] = {m.name: scored.get(m) or _order(m, judged, own) for m in chosen}

    about = {metric.name: RANK_METRICS[metric.measure] for metric in chosen}
    comparisons = compare_runs(tallies, about, pairs, "all", seed)
    served = np.array([own.retrieved > 0 for own in found.values()])
    shared, common = np.asarray(served.all(axis=0)), None
    if (served != shared).any() and shared.any():
        common = {run: {m: t.only(shared) for m, t in own.items()} for run, own in tallies.items()}
        comparisons += compare_runs(common, about, pairs, "common", seed)
    return Evaluation(
        kind="rank",
        truth=judged.grades.name,
        users=judged.size,
        judgements=len(judged.grades),
        liked=judged.liked,
        runs=scores_of(tallies),
        reasons=reasons_of(tallies),
        metrics=about,
        coverage={name: own.coverage() for name, own in found.items()},
        common=scores_of(common) if common else None,
        common_size=int(shared.sum()) if common else None,
        comparisons=comparisons,
        curves={name: cutoff_curves(judged, own) for name, own in found.items()},
        notes=notes,
        per_user=PerUser(users=judged.grades.users.to_pylist(), values=values_by_user(tallies)),
    )


def _judge(
    truth: Truth, liked: float | None, binary: bool, need_relevant: bool
) -> tuple[GradedTruth, list[str]]:
    grades, notes = truth.judgements, list(truth.notes)
    if liked is None or truth.unary:
        liked = default_liked(truth)
    if not (grades.values >= liked).any():
        raise InputError(
            f"nothing in {grades.name} is relevant, which means a grade of {liked:g} or more: its "
            f"highest is {truth.grades.values.max():g}. Check the file, or set --liked"
        )
    if negative := len(truth.grades) - len(grades):
        notes.append(f"Negative grades count as unjudged, as in trec_eval: {negative:,}.")
    judged = GradedTruth(grades, liked, binary, truth.unary)
    hopeless = judged.count(judged.relevant) == 0
    if hopeless.any():
        fate = "are left out" if need_relevant else "stay in the mean (see --need-relevant)"
        notes.append(f"Users with nothing relevant {fate}: {hopeless.sum():,}.")
    if need_relevant:
        grades = grades.only(~hopeless[judged.users]).without_empty_users()
        judged = GradedTruth(grades, liked, binary, truth.unary)
    return judged, notes


def _no_judged_result(found: dict[str, Found]) -> list[str]:
    return [
        f"{name} scores 0 because none of its results is judged for its user. "
        "Check that it was not made to leave out the items of the truth."
        for name, own in found.items()
        if not own.ranks.any()
    ]


def _order(metric: RankMetric, judged: GradedTruth, run: Found) -> UserScores:
    if judged.unary:
        return UserScores.undefined(
            judged.size, "it needs ratings, which clicks or purchases are not"
        )
    rows = run.within(metric.cutoff)
    grades, scores = judged.grades.values[rows], run.scores[rows]
    return order_tally(metric.measure, judged.users[rows], grades, scores, judged.size)
