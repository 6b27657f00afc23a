"""Read the runs: ranked lists or predicted ratings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.tables import Column, Source, Table
from armwise.offline.columns import (
    ITEM,
    OUTCOME,
    PREDICTION,
    RANK,
    RATING,
    RELEVANCE,
    TIME,
    USER,
    others,
    possible_scores,
)
from armwise.offline.scoring.list_files import (
    SCORES,
    SWAPPED,
    first_of,
    grades_of,
    ids_of,
    numbers_of,
    pairs_of,
    read_cells,
)
from armwise.offline.scoring.packed import ITEMS, unpacked
from armwise.offline.scoring.pairs import Pairs
from armwise.offline.scoring.rank_or_score import rank_or_score
from armwise.ranking.order import Floats

Runs = Source | Sequence[Source] | Mapping[str, Source]

_ORDER_SAMPLE = 10_000
# Of a file with no header.
_THIRD = Column("third")


def name_runs(runs: Runs) -> dict[str, Source]:
    """Each run under its file's base name, or its whole path where two share one."""
    if isinstance(runs, Mapping):
        named = {str(name): source for name, source in runs.items()}
    else:
        sources = runs if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
        paths = [
            os.fspath(source) if isinstance(source, str | os.PathLike) else f"run {number}"
            for number, source in enumerate(sources, 1)
        ]
        bases = [Path(path).name for path in paths]
        named = {}
        for path, base, source in zip(paths, bases, sources, strict=True):
            if paths.count(path) > 1:
                raise InputError(f"{path} is given twice: name each run once")
            named[base if bases.count(base) == 1 else path] = source
    if not named:
        raise InputError("there is no run to score: give at least one")
    return named


def read_run(source: Source, name: str) -> tuple[Pairs, tuple[str, ...]]:
    """Ranked lists, as scores of which the highest comes first, and notes on the file."""
    table = read_cells(source, name, optional=[*SCORES, RANK, RATING, TIME, ITEMS, _THIRD])
    if table.find(ITEM) is None:
        table = unpacked(table)
    elif not table.has_header and table.find(_THIRD):
        table = _with_third_named(source, table)
    elif table.unit == "entry" and table.columns == ["user", "item", "score"]:
        table = replace(table, notes=_ranks_as_scores(table))
    if column := first_of(table, *SCORES):
        scores = numbers_of(table, column)
        table = replace(table, notes=table.notes + _contrary_ranks(table, column, scores))
    elif table.find(RANK):
        scores = -numbers_of(table, RANK)
    elif table.find(RATING) and not table.find(TIME):
        scores = numbers_of(table, _rating_as_score(read_cells(source, name)))
    else:
        _refuse_run(read_cells(source, name), "`score` or `rank`")
    # The cells are most of the memory that scoring takes, so each column goes once it is read.
    table = replace(table, arrow=table.arrow.select([table.require(USER), table.require(ITEM)]))
    pa.default_memory_pool().release_unused()
    users, items = ids_of(table, ITEM)
    table = replace(table, arrow=pa.table({}))
    pa.default_memory_pool().release_unused()
    return Pairs.of(table.name, users, items, scores, table.where), table.notes


def read_predictions(source: Source, name: str) -> tuple[Pairs, tuple[str, ...]]:
    """Predicted ratings, and notes on the file. An empty cell is a pair that was not predicted."""
    table = read_cells(source, name, value="prediction")
    table.require(ITEM)
    if not table.has_header and len(table.columns) == 3:
        table = _renamed(table, "prediction", "predictions")
    if not first_of(table, *SCORES, RATING):
        _refuse_run(table, "`prediction`")
    column = first_of(table, PREDICTION, *SCORES) or _rating_as_score(table)
    predictions = pairs_of(table, grades_of(table, column, blank_ok=True))
    blank = np.isnan(predictions.values)
    if blank.all():
        raise InputError(f"{table.name}: the column `{column}` is empty. Fill in the predictions")
    if not blank.any():
        return predictions, table.notes
    note = f"{table.name}: {blank.sum():,} rows with an empty or NaN `{column}` are not predicted."
    return predictions.only(~blank), (*table.notes, note)


def _with_third_named(source: Source, table: Table) -> Table:
    """MS MARCO's runs are `user item rank`, ColBERT's add a score, and others have only that."""
    kind = rank_or_score(table, _THIRD.name)
    if kind == "rank":
        return _renamed(table, kind, "ranks, lowest first")
    whole = read_cells(source, table.name)
    if len(whole.columns) > 3:
        _refuse_run(whole, "`score` or `rank`")
    if kind == "score":
        return _renamed(table, kind, "scores, highest first")
    numbers_of(table, _THIRD)  # names the line of a cell that is no number
    raise InputError(
        f"{table.name} has no header, and its third field could be ranks (lowest is best), scores "
        f"or grades: add the header `user item rank` or `user item score`. If grades, {SWAPPED}"
    )


def _renamed(table: Table, name: str, meaning: str) -> Table:
    names = [name if column == _THIRD.name else column for column in table.columns]
    note = f"{table.name} has no header, so its third field is read as {meaning}."
    return replace(table, arrow=table.arrow.rename_columns(names), notes=(*table.notes, note))


def _ranks_as_scores(table: Table) -> tuple[str, ...]:
    """Nested JSON holds scores by convention, which is said where they look like ranks."""
    if rank_or_score(table, "score") != "rank":
        return table.notes
    return (
        *table.notes,
        f"{table.name} is ordered by its numbers, highest first, though they rise as ranks do. "
        "If they are ranks, give each user a list of items instead.",
    )


def _rating_as_score(table: Table) -> str:
    """Beside a model's output, `rating` is the real one, which would score as a perfect run."""
    rating = table.require(RATING)
    if column := possible_scores(table, others(table, RATING)):
        raise InputError(
            f"{table.name} has `{rating}` and `{column}`: name the model's output `prediction`"
        )
    return rating


def _contrary_ranks(table: Table, column: str, scores: Floats) -> tuple[str, ...]:
    """A note where the scores rise down every list, as distances do."""
    if not (rank := table.find(RANK)):
        return ()
    head = replace(table, arrow=table.arrow.slice(0, _ORDER_SAMPLE))
    users = np.asarray(head.text(USER))
    steps = np.diff(np.asarray(head.numbers_or_null(rank))) * np.sign(np.diff(scores[: len(users)]))
    steps = steps[users[1:] == users[:-1]]
    if (steps < 0).any() or not (steps > 0).any():
        return ()
    return (
        f"{table.name} is ordered by `{column}`, highest first, which is the reverse of its "
        f"`{rank}`. If the lowest is best, leave `{column}` out.",
    )


def _refuse_run(table: Table, wanted: str) -> NoReturn:
    if not table.has_header:
        raise InputError(
            f"{table.name} has {len(table.columns)} fields a line, like judgements, where a TREC "
            f"run has 6 (user Q0 item rank score name) and others 3 (user item rank): {SWAPPED}. "
            "Any other table needs a header"
        )
    advice = "Rename the column that holds it, or add one"
    if graded := first_of(table, RELEVANCE, RATING, OUTCOME):
        advice = f"With `{graded}` it looks like the truth: {SWAPPED}"
    found = ", ".join(table.columns)
    raise InputError(f"{table.name} has no column {wanted}, only {found}. {advice}")
