"""What is said of an evaluation."""

import math
from collections.abc import Sequence

from armwise.files.names import plural
from armwise.offline.scoring.results import ALPHA, Basis, Comparison, Evaluation, Scores
from armwise.render import numbers
from armwise.render.document import Lead
from armwise.render.outline.blocks import Block, Cell, Group, Section, TableBlock, note
from armwise.render.plots import Tone
from armwise.render.text import listed

# With more runs than this, each run is a row.
_FEW_RUNS = 4
# By whether a test shows something to be better than its reference.
READINGS: dict[bool | None, tuple[str, Tone]] = {
    True: ("better", "good"),
    False: ("worse", "bad"),
    None: ("unclear", "neutral"),
}


def score(value: float | None, signed: bool = False) -> str:
    """Four decimals, as the field reports them, unless that would hide or overstate the value."""
    if value is None or not (value == 0 or 5e-5 < abs(value) < 100):
        return numbers.number(value, signed)
    return f"{value:{'+' if signed and value else ''}.4f}".replace("-", "−")


def lead_metric(evaluation: Evaluation) -> str:
    """The first metric that says how good every run is."""
    known = (
        metric
        for metric in evaluation.metrics
        if metric != "coverage" and all(own[metric] is not None for own in evaluation.runs.values())
    )
    return next(known, next(iter(evaluation.metrics)))


def lead_comparisons(evaluation: Evaluation) -> list[Comparison]:
    """Those on the lead metric and the whole truth."""
    metric = lead_metric(evaluation)
    return [one for one in evaluation.comparisons if one.metric == metric and one.on != "common"]


def headline(evaluation: Evaluation) -> Lead | None:
    """What the tests show on the lead metric."""
    tests = lead_comparisons(evaluation)
    if not tests:
        return None
    opening = f"On {tests[0].metric}{', with gaps filled' if tests[0].on == 'filled' else ''}"
    said = []
    for baseline in dict.fromkeys(one.baseline for one in tests):
        own = [one for one in tests if one.baseline == baseline]
        for winner, one_run, many in (
            ("run", "is better than", "are better than"),
            ("baseline", "is worse than", "are worse than"),
            (None, "cannot be told from", "cannot be told from"),
        ):
            runs = [one.run for one in own if one.better == (winner and getattr(one, winner))]
            if runs:
                said.append(f"{listed(runs)} {one_run if len(runs) == 1 else many} {baseline}")
    if len({one.baseline for one in tests}) > 2:
        clear = sum(one.better is not None for one in tests)
        said = [f"{clear} of {len(tests)} pairs of runs differ clearly"]
    return Lead(f"{opening}, {'; '.join(said)}.")


def context(evaluation: Evaluation) -> str:
    noun, good = ("judgement", "Relevant") if evaluation.kind == "rank" else ("rating", "Liked")
    sizes = f"{plural(evaluation.judgements, noun)} for {plural(evaluation.users, 'user')}"
    return f"{evaluation.truth}: {sizes}. {good} means {numbers.exact(evaluation.liked)} or more."


def scores_section(evaluation: Evaluation) -> Section:
    blocks: list[Block] = []
    if evaluation.filled:
        blocks.append(note("Each run is scored here on the ratings that it predicted."))
    blocks.append(_scores_table(evaluation, evaluation.runs))
    why: dict[str, dict[str, None]] = {}
    for own in evaluation.reasons.values():
        for metric, reason in own.items():
            why.setdefault(reason, {})[metric] = None
    blocks += [note(f"No {listed(list(metrics))}: {reason}.") for reason, metrics in why.items()]
    for basis, scores in (("filled", evaluation.filled), ("common", evaluation.common)):
        if scores:
            table = _scores_table(evaluation, scores)
            blocks.append(Group(basis_title(evaluation, basis), [table], basis == "common"))
    return Section("scores", "Scores", blocks)


def coverage_section(evaluation: Evaluation) -> Section:
    lists = evaluation.kind == "rank"
    titles = ["Run", "Users with no results", "Users not in the truth", "Unjudged"]
    rows = [
        [
            Cell(run),
            Cell(numbers.count(own.users_without_results)),
            Cell(numbers.count(own.users_not_in_truth)),
            Cell(numbers.percent(own.unjudged)),
            *[Cell(numbers.percent(own.unjudged_at_10))] * lists,
        ]
        for run, own in evaluation.coverage.items()
    ]
    meaning = (
        "A user with no results scores 0, and an unjudged result counts as not relevant."
        if lists
        else "Unjudged predictions have no rating to be scored against."
    )
    table = _numeric(titles + ["Unjudged in the top 10"] * lists, rows)
    return Section("coverage", "Coverage", [table, note(meaning), *map(note, evaluation.notes)])


def confusion_section(evaluation: Evaluation) -> Section:
    titles = ["Run", "True positives", "False positives", "False negatives", "True negatives"]
    rows = []
    for run, own in evaluation.confusion.items():
        counts = (own.true_positives, own.false_positives, own.false_negatives, own.true_negatives)
        rows.append([Cell(run), *(Cell(numbers.count(count)) for count in counts)])
    title = f"Confusion matrix at {numbers.exact(evaluation.liked)}"
    return Section("confusion", title, [_numeric(titles, rows)] if rows else [])


def comparisons_section(evaluation: Evaluation) -> Section:
    groups: dict[tuple[Basis, str, str], list[Comparison]] = {}
    for one in evaluation.comparisons:
        groups.setdefault((one.on, one.run, one.baseline), []).append(one)
    blocks: list[Block] = []
    for (basis, run, baseline), tests in groups.items():
        title = f"{run} against {baseline}"
        if basis != "all":
            title += f". {basis_title(evaluation, basis)}"
        reasons = dict.fromkeys(one.reason for one in tests if one.reason)
        notes = [
            note(f"No p for {listed([t.metric for t in tests if t.reason == reason])}: {reason}.")
            for reason in reasons
        ]
        folded = len(evaluation.runs) > _FEW_RUNS or basis == "common"
        blocks.append(Group(title, [_comparisons_table(tests), *notes], folded))
    if blocks:
        method = (
            "Users are paired. The interval is a bootstrap's; p is the t test's, and p (swap) the "
            "randomisation test's, both with Holm's correction over the pairs of runs on that "
            "metric. W/T/L counts the users for whom the run wins, ties and loses."
        )
        blocks.append(note(method))
    return Section("comparisons", "Comparisons", blocks)


def users_section(evaluation: Evaluation) -> Section:
    tables = [
        Group(
            run,
            [
                _numeric(
                    ["User", *evaluation.metrics],
                    [
                        [Cell(user), *(Cell(score(value)) for value in values.values())]
                        for user, values in evaluation.per_user.of(run).items()
                    ],
                )
            ],
        )
        for run in evaluation.runs
    ]
    return Section("users", "By user", tables)


def glossary_section(evaluation: Evaluation) -> Section:
    rows = [
        [Cell(name), Cell(f"{metric.about}.{' Lower is better.' * (metric.better == 'lower')}")]
        for name, metric in evaluation.metrics.items()
    ]
    return Section("metrics", "What the metrics mean", [TableBlock([], rows)], brief=())


def basis_title(evaluation: Evaluation, basis: str) -> str:
    if basis == "filled":
        return "On all ratings, with gaps filled"
    noun = "user" if evaluation.kind == "rank" else "rating"
    return f"On the {plural(evaluation.common_size or 0, noun)} that every run covers"


def reading(comparison: Comparison) -> tuple[str, Tone]:
    return READINGS[None if comparison.better is None else comparison.better == comparison.run]


def _scores_table(evaluation: Evaluation, scores: Scores) -> TableBlock:
    runs = list(scores)
    metrics = list(scores[runs[0]])
    if len(runs) <= _FEW_RUNS:
        rows = [[Cell(m), *(Cell(score(scores[run][m])) for run in runs)] for m in metrics]
        return _numeric(["Metric", *runs], rows)
    if (lead := lead_metric(evaluation)) in metrics:
        sign = -1 if evaluation.metrics[lead].better == "higher" else 1
        runs.sort(key=lambda run: math.inf if (v := scores[run][lead]) is None else sign * v)
    rows = [[Cell(run), *(Cell(score(scores[run][m])) for m in metrics)] for run in runs]
    return _numeric(["Run", *metrics], rows)


def _comparisons_table(tests: Sequence[Comparison]) -> TableBlock:
    level = numbers.exact_percent(1 - ALPHA)
    titles = ["Metric", "Change", f"{level} interval", "p", "p (swap)", "W/T/L", ""]
    rows = []
    for one in tests:
        words, tone = reading(one)
        texts = (
            one.metric,
            score(one.diff, signed=True),
            numbers.interval(one.diff_ci, score),
            numbers.p_value(one.p_adjusted),
            numbers.p_value(one.p_randomisation_adjusted),
            f"{one.wins}/{one.ties}/{one.losses}",
        )
        rows.append([*map(Cell, texts), Cell(words, tone=tone)])
    return TableBlock(titles, rows, numeric=range(1, 6))


def _numeric(titles: Sequence[str], rows: Sequence[Sequence[Cell]]) -> TableBlock:
    return TableBlock(titles, rows, numeric=range(1, len(titles)))
