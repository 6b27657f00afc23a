"""Read the truth: judgements, ratings or clicks."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.tables import Source, Table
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
    possible_grades,
    unary_notes,
)
from armwise.offline.scoring.list_files import (
    SCORES,
    SWAPPED,
    first_of,
    grades_of,
    numbers_of,
    pairs_of,
    read_cells,
)
from armwise.offline.scoring.packed import LISTED_VALUES, unpacked
from armwise.offline.scoring.pairs import Pairs
from armwise.offline.scoring.rank_or_score import rank_or_score
from armwise.offline.table_shape import without_missing

TRUTH_FORMATS = ("trec", "cisi", "cranfield", "cranfield-graded", "movielens", "grades", "unary")

# No grade is this high, and no rating's epoch time is this low.
_EPOCH_SECONDS = 1e8
# Up to this, rising numbers may be grades or Cranfield's codes as well as ranks.
_LAST_CODE = 5


@dataclass(frozen=True)
class Truth:
    """What each user thought of some items."""

    grades: Pairs
    # Stars, as opposed to grades of relevance.
    ratings: bool = False
    # Clicks or purchases: every grade is 1, and nothing is known to be disliked.
    unary: bool = False
    notes: tuple[str, ...] = ()

    @property
    def judgements(self) -> Pairs:
        """Without the negative grades by which TREC marks an item that nobody judged."""
        return self.grades if self.ratings else self.grades.only(self.grades.values >= 0)


def read_truth(
    source: Source, truth_format: str | None = None, *, ratings_first: bool = False
) -> Truth:
    """Judgements, ratings or clicks. The format is told from the content unless it is given."""
    if truth_format is not None and truth_format not in TRUTH_FORMATS:
        raise InputError(f"no truth format {truth_format!r}: use {', '.join(TRUTH_FORMATS)}")
    table = read_cells(source, "the truth", value="rating" if ratings_first else "score")
    table = without_missing(table, USER)
    if table.find(ITEM) is None:
        return _packed_truth(table)
    if not table.has_header:
        return _headerless_truth(table, truth_format)
    if truth_format == "unary":
        return Truth(pairs_of(table, np.ones(len(table))), unary=True, notes=table.notes)
    if truth_format is not None:
        raise InputError(f"{table.name} has a header, so it is not in the {truth_format} format")
    grades = (RATING, RELEVANCE) if ratings_first else (RELEVANCE, RATING)
    column = first_of(table, *grades, OUTCOME) or _score_as_grade(table)
    if column is None:
        return _unary_truth(table)
    graded = pairs_of(table, grades_of(table, column, blank_ok=True))
    blank = np.isnan(graded.values)
    if blank.all():
        raise InputError(f"{table.name}: the column `{column}` is empty. Fill in the judgements")
    notes = table.notes
    if blank.any():
        notes += (f"{table.name}: {blank.sum():,} rows with no `{column}` count as unjudged.",)
        graded = graded.only(~blank).without_empty_users()
    return Truth(graded, ratings=column == table.find(RATING), notes=notes)


def _headerless_truth(table: Table, truth_format: str | None) -> Truth:
    fields = len(table.columns)
    if fields == 6:
        raise InputError(f"{table.name} is a TREC run, not judgements: {SWAPPED}")
    chosen = truth_format or _format_of(table)
    if chosen != "unary" and fields != (4 if chosen in ("trec", "cisi", "movielens") else 3):
        raise InputError(f"{table.name} has {fields} fields a line, unlike the {chosen} format")
    if chosen == "trec":
        return Truth(pairs_of(table, grades_of(table, "fourth"), item="third"), notes=table.notes)
    if chosen in ("cisi", "unary"):
        every = pairs_of(table, np.ones(len(table)))
        return Truth(every, unary=chosen == "unary", notes=table.notes)
    grades, notes = grades_of(table, "third"), table.notes
    if chosen.startswith("cranfield"):
        graded = chosen == "cranfield-graded"
        grades = np.where((grades >= 1) & (grades <= 4), 5 - grades if graded else 1.0, 0.0)
        gains = "gains 4 to 1" if graded else "gain 1"
        notes += (f"{table.name} is read as Cranfield's: codes 1 to 4 are relevant, with {gains}.",)
    return Truth(pairs_of(table, grades), ratings=chosen == "movielens", notes=notes)


def _format_of(table: Table) -> str:
    if len(table.columns) == 2:
        return "unary"
    if len(table.columns) == 4:
        last = numbers_of(table, "fourth")
        if last.min() > _EPOCH_SECONDS:
            return "movielens"
        unused = not last.any() and len(pc.unique(table.text("third"))) == 1
        return "cisi" if unused else "trec"
    codes = set(np.unique(numbers_of(table, "third")))
    if max(codes) > _LAST_CODE and rank_or_score(table, "third") == "rank":
        raise InputError(f"{table.name} has rising ranks in its third field, like a run: {SWAPPED}")
    if len(codes) == 1 or not codes <= {-1, 1, 2, 3, 4, 5} or codes == {-1, 1}:
        return "grades"
    if -1 in codes:
        return "cranfield"
    raise InputError(
        f"{table.name} has no header, and its third field could be grades (highest is best) or "
        "Cranfield's codes (1 is best): add a header, or give --truth-format grades or cranfield"
    )


def _score_as_grade(table: Table) -> str | None:
    """Some collections call their grades `score`. Fractions or ranks beside them mark a run."""
    # A log of clicks may say where each item stood.
    column = first_of(table, *SCORES) or (None if table.find(TIME) else table.find(RANK))
    if column is None:
        return None
    if first_of(table, PREDICTION, RANK) or (numbers_of(table, column) % 1).any():
        raise InputError(
            f"{table.name} has `{column}` and no `relevance` or `rating`, like a run: {SWAPPED}. "
            "If it is the truth, name its grades `relevance`"
        )
    return column


def _unary_truth(table: Table) -> Truth:
    unread = others(table)
    if column := possible_grades(table, unread):
        raise InputError(
            f"{table.name} has no `relevance` or `rating` column. If `{column}` holds the "
            "grades, rename it; if every row is a click or purchase, give --truth-format unary"
        )
    notes = table.notes + unary_notes(table, unread)
    return Truth(pairs_of(table, np.ones(len(table))), unary=True, notes=notes)


def _packed_truth(table: Table) -> Truth:
    if column := first_of(table, RELEVANCE, RATING, OUTCOME, *SCORES, LISTED_VALUES):
        raise InputError(
            f"{table.name} has `{column}` beside lists of items: give a truth with grades a row "
            f"for each item. If it is a run, {SWAPPED}"
        )
    rows = unpacked(table)
    return Truth(pairs_of(rows, np.ones(len(rows))), unary=True, notes=table.notes)
