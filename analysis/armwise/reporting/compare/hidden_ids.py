"""Signs that several rows belong to one user, in a table where no column was named as the id.

Arms are assigned by user. So a column of ids, whatever it is called, is one whose repeated values
each keep to one arm. A country, a date or a shop turns up in every arm.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import special

from armwise.errors import InputError
from armwise.files.names import fold, named, quoted
from armwise.files.problems import too_many
from armwise.files.tables import USER, Table
from armwise.reporting.compare.arms import NO_ARM
from armwise.reporting.compare.findings import ROWS_ARE_USERS, counted
from armwise.reporting.compare.repeats import HEAD_ROWS, Repeats, find_repeats
from armwise.reporting.compare.users import repeated_ids
from armwise.results.report import Check

_PERSON = re.compile(
    "(user|visitor|customer|member|anonymous|anon|cookie|player|subscriber|person|shopper)"
    "(pseudo|unique)?(id|uuid|guid|key|hash)$"
)
# A test may set these itself, and then they too keep to one arm.
_SET_BY_THE_TEST = re.compile("bucket|price")
# Amounts, dates and times. Google Analytics' ids have a point too, but after many more digits.
_NO_ID = (
    r"^\D{0,4}\d{0,6}([.,]\d{3})*[.,]\d*[1-9]\d*(e[+-]?\d+)?\D{0,4}$"
    r"|^\d{1,4}[-/. ]\w{1,3}[-/. ]\d{1,4}($|[T ]\d\d?:)"
)
# Fewer values than this could keep to one arm each by chance.
_FEWEST_IDS = 10
_CHANCE = 1e-4
_ALIKE_LEVEL = 0.001


def person_columns(columns: Sequence[str]) -> list[str]:
    """The columns whose names say that they hold people's ids, the surest first."""
    found = USER.matches(columns) + [name for name in columns if _PERSON.search(fold(name))]
    return list(dict.fromkeys(found))


def first_rows(table: Table) -> Table:
    """As many as show what kind of values a column holds."""
    return replace(table, arrow=table.arrow[:HEAD_ROWS], positions=table.positions[:HEAD_ROWS])


def possible_ids(table: Table, arm_of_row: NDArray[np.int8], used: Collection[str]) -> list[str]:
    """The columns that may hold ids, going by a table's first rows. `used` are known not to."""
    head, arms = first_rows(table), arm_of_row[:HEAD_ROWS]
    columns = [name for name in head.columns if name not in used and head.columns.count(name) == 1]
    people = person_columns(columns)
    for cells in map(head.text, people):
        if _names_every_row(cells, *repeated_ids(cells, arms != NO_ARM)):
            return people
    return people + [
        name for name in columns if name not in people and _may_be_id(head, name, arms)
    ]


def check_rows_are_users(
    table: Table, columns: Sequence[str], arm_of_row: NDArray[np.int8], outcome: NDArray[np.float64]
) -> Check | None:
    """Stops if one of the `possible_ids` shows that many rows repeat a user."""
    people, checks, among = person_columns(columns), [], arm_of_row != NO_ARM
    for column in columns:
        cells = table.text(column)
        repeats, shared = repeated_ids(cells, among)
        mixed = _in_several_arms(repeats, arm_of_row)
        # `customer` may hold no more than `new` and `returning`.
        is_label = len(mixed) and mixed.all() and _has_few_values(cells)
        is_named = column in people or (fold(column) == "id" and not people)
        if (is_named and not is_label) or _are_units(repeats, mixed, arm_of_row, outcome):
            checks.append(_repeated_users(table, column, repeats, arm_of_row))
        if column in people and _names_every_row(cells, repeats, shared):
            break
    return max(checks, key=lambda check: check.count or 0, default=None)


def _names_every_row(cells: pa.ChunkedArray, repeats: Repeats, shared: Repeats) -> bool:
    unnamed = cells.null_count + len(repeats.rows) + len(shared.rows)
    return bool(unnamed <= len(cells) / 10)


def _has_few_values(cells: pa.ChunkedArray) -> bool:
    return bool(pc.count_distinct(cells[:HEAD_ROWS]).as_py() < min(_FEWEST_IDS, len(cells) / 4))


def _may_be_id(head: Table, column: str, arm_of_row: NDArray[np.int8]) -> bool:
    if fold(column) == "id":
        return True
    if _SET_BY_THE_TEST.search(fold(column)) or pa.types.is_nested(head.cells(column).type):
        return False
    cells = head.text(column)
    values = pc.unique(cells).drop_null()
    if len(values) < _FEWEST_IDS or np.mean(pc.match_substring_regex(values[:1000], _NO_ID)) > 0.5:
        return False
    mixed = _in_several_arms(find_repeats(cells, arm_of_row != NO_ARM), arm_of_row)
    return bool(mixed.sum() <= len(values) / 2)


def _in_several_arms(repeats: Repeats, arm_of_row: NDArray[np.int8]) -> NDArray[np.bool_]:
    """For each repeated value."""
    elsewhere = arm_of_row[repeats.rows] != arm_of_row[repeats.first_rows][repeats.groups]
    return np.bincount(repeats.groups[elsewhere], minlength=len(repeats.values)) > 0


def _are_units(
    repeats: Repeats,
    mixed: NDArray[np.bool_],
    arm_of_row: NDArray[np.int8],
    outcome: NDArray[np.float64],
) -> bool:
    """Whether arms were assigned to these values and not to rows, in a way that matters."""
    if not _keeps_to_arms(repeats, mixed, arm_of_row):
        return False
    # A few large groups whose outcomes do not differ, such as servers, do no harm.
    is_many = len(repeats.values) ** 2 >= len(repeats.rows)
    return is_many or _groups_differ(repeats, arm_of_row, outcome)


def _keeps_to_arms(
    repeats: Repeats, mixed: NDArray[np.bool_], arm_of_row: NDArray[np.int8]
) -> bool:
    """Whether far fewer values are in several arms than if each row had drawn its own."""
    shares = np.bincount(arm_of_row[repeats.rows]) / max(len(repeats.rows), 1)
    sizes, values = np.unique(repeats.sizes, return_counts=True)
    expected, seen = values @ (1 - (shares ** sizes[:, None]).sum(axis=1)), int(mixed.sum())
    # Poisson's lower tail bounds that of a sum of unequal chances.
    return bool(seen < expected / 2 and special.pdtr(seen, expected) < _CHANCE)


def _groups_differ(
    repeats: Repeats, arm_of_row: NDArray[np.int8], outcome: NDArray[np.float64]
) -> bool:
    """Whether the groups' mean outcomes differ within the arms, which makes p too small."""
    known = repeats.among(~np.isnan(outcome[repeats.rows]))
    values, arms, sizes = outcome[known.rows], arm_of_row[known.rows], known.sizes
    rests = values - (np.bincount(arms, values) / np.bincount(arms).clip(1))[arms]
    if not rests.any():
        return False
    between = (np.bincount(known.groups, rests, len(sizes)) ** 2 / sizes.clip(1)).sum()
    return bool(special.chdtrc(len(sizes), between / np.mean(rests**2)) < _ALIKE_LEVEL)


def _repeated_users(
    table: Table, column: str, repeats: Repeats, arm_of_row: NDArray[np.int8]
) -> Check:
    first_rows = repeats.first_rows
    again = repeats.among(repeats.rows != first_rows[repeats.groups])
    examples = (
        f"{quoted(repeats.values[group].as_py())} again in {table.where(row)}"
        + (", in another arm" if arm_of_row[row] != arm_of_row[first_rows[group]] else "")
        for row, group in zip(again.rows, again.groups, strict=True)
    )
    advice = f"add --user {quoted(column)} to count each user once"
    if too_many(len(again.rows), len(table)):
        raise InputError(
            f"{len(again.rows):,} rows repeat an id in {named(column)}, such as {next(examples)}, "
            f"and rows taken for users would give too small a p: {advice}, or {ROWS_ARE_USERS}"
        )
    return counted(
        len(again.rows),
        examples,
        found="Rows that repeat a user, each counted as one more user",
        clean=f"No id in {named(column)} is repeated.",
        advice=advice,
    )
