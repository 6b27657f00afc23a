"""A table as users, each with an arm and values, and the checks on what was left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import named, quoted
from armwise.files.problems import EXAMPLES, Problems, too_many
from armwise.files.tables import Column, Source, Table, read_table
from armwise.reporting.checks import unreadable_rows
from armwise.reporting.compare import measures
from armwise.reporting.compare.arms import NO_ARM, Arms, check_names, read_arms
from armwise.reporting.compare.findings import counted
from armwise.reporting.compare.hidden_ids import check_rows_are_users, person_columns, possible_ids
from armwise.reporting.compare.measures import Blank, Cells, Floats
from armwise.reporting.compare.totals import refuse_totals
from armwise.reporting.compare.users import Users, read_ids, users_by_id, users_by_row
from armwise.results.report import Check

# A table of totals has fewer rows, and a column shows in these whether it may hold ids.
_HEAD_ROWS = 50_000
_NAME_THE_ARM = " If such a word is really the name of an arm, give it in --weights."


@dataclass(frozen=True, kw_only=True)
class Question:
    """What the analyst asked of the table."""

    arm: str
    control: str
    metrics: Sequence[str]
    user: str | None
    covariate: str | None
    weights: Mapping[str, float] | None
    blank: Blank | None
    rows_are_users: bool


@dataclass(frozen=True, kw_only=True)
class TableOfUsers:
    """Values per user. A metric has a numerator and may have a denominator; NaN leaves one out."""

    arms: Arms
    users: Users
    values: dict[str, list[Floats]]
    covariate: Floats | None
    checks: dict[str, Check]


def read_sample(source: Source, asked: Question) -> TableOfUsers:
    """Read the table, leaving out nothing without counting it."""
    needs = [Column(name) for name in (asked.arm, asked.user, asked.covariate) if name]
    needs += map(measures.needed_column, asked.metrics)
    table = read_table(source, needs, misfits_ok=True)
    if too_many(len(table.misfits), len(table) + len(table.misfits)):
        raise InputError(f"{table.misfits[0]} ({len(table.misfits):,} rows are like this)")
    cells = {metric: measures.metric_cells(table, metric) for metric in asked.metrics}
    covariate = _covariate(table, asked.covariate, cells)
    has_data = np.logical_or.reduce([~np.isnan(parts[0].values) for parts in cells.values()])
    arms = read_arms(table, table.require(asked.arm), asked.control, asked.weights, has_data)

    keep = arms.of_row != NO_ARM
    checks = {"rows_without_arm": _left_out(table, asked.arm, ~keep, "an arm", _NAME_THE_ARM)}
    misfits = Problems(len(table.misfits), list(table.misfits[:EXAMPLES]), list(table.notes))
    if unreadable := unreadable_rows(misfits):
        checks["unreadable_rows"] = unreadable
    whole = table
    if asked.user:
        ids = read_ids(table.ids(asked.user, blank_ok=True))
        checks["rows_without_user"] = _left_out(table, asked.user, keep & ids.missing, "a user")
        keep &= ~ids.missing
        if not keep.any():
            raise InputError(f"{table.name}: no row has both an arm and a user")
        table = table.filter(keep)
        users, checks["two_arms"] = users_by_id(table, ids.repeats.in_rows(keep), arms.of_row[keep])
    else:
        table, users = table.filter(keep), users_by_row(arms.of_row[keep])
        if not asked.rows_are_users:
            checks |= _rows_as_users(table, asked, cells, keep, users)
    checks["arm_names"] = check_names(whole, arms, users.arm)

    values: dict[str, list[Floats]] = {metric: [] for metric in cells}
    fates: dict[str, tuple[Cells, str]] = {}
    again: dict[str, int] = {}
    for metric, parts in cells.items():
        for part in (part.filter(keep) for part in parts):
            rule = measures.blank_rule(table, part, users, asked.blank)
            sums = measures.per_user(part, users, rule)
            is_column = len(users) < len(table) and table.find(metric)
            # A column that is 1 in every row is there to be counted.
            if is_column and measures.is_yes_or_no(part.values) and (part.values != 1).any():
                again[part.column], sums = int(np.count_nonzero(sums > 1)), np.minimum(sums, 1)
            values[metric].append(sums)
            fates[part.column] = (part, "count as 0" if rule == "zero" else "are left out")
    if any(again.values()):
        checks["repeated_yes"] = _repeated_yes(again)
    before = None
    if covariate:
        covariate = covariate.filter(keep)
        before = measures.covariate_per_user(covariate, users)
        fates[covariate.column] = (covariate, "stand for the mean")
    checks |= {
        "blank_cells": _blanks(table, list(fates.values()), users, asked.blank),
        "junk_cells": _junk(table, [part for part, _ in fates.values()]),
    }
    return TableOfUsers(arms=arms, users=users, values=values, covariate=before, checks=checks)


def _rows_as_users(
    table: Table,
    asked: Question,
    cells: Mapping[str, list[Cells]],
    keep: NDArray[np.bool_],
    users: Users,
) -> dict[str, Check]:
    arm = table.require(asked.arm)
    others = [name for name in table.columns if name != arm and table.columns.count(name) == 1]
    if len(table) <= _HEAD_ROWS and not person_columns(others):
        refuse_totals(table, others, users.arm)
    used = {arm, *(part.column for parts in cells.values() for part in parts)}
    if asked.covariate:
        used.add(table.require(asked.covariate))
    columns = possible_ids(table, users.arm, used)
    outcome = next(iter(cells.values()))[0].filter(keep).values
    check = check_rows_are_users(table, columns, users.arm, outcome)
    return {"repeated_users": check} if check else {}


def _repeated_yes(users: Mapping[str, int]) -> Check:
    return Check(
        ok=True,
        count=sum(users.values()),
        detail="; ".join(
            f"users with more than one yes in {named(column)} count once ({count:,}), "
            f"while --metric {quoted(f'{column}=1')} counts every yes"
            for column, count in users.items()
            if count
        ),
    )


def _covariate(table: Table, name: str | None, metrics: Mapping[str, list[Cells]]) -> Cells | None:
    if not name:
        return None
    column = table.require(name)
    if any(part.column == column for parts in metrics.values() for part in parts):
        raise InputError(
            f"{named(column)} is both a metric and the covariate: "
            "a covariate must be measured before the test"
        )
    return measures.number_cells(table, column)


def _left_out(
    table: Table, column: str, mask: NDArray[np.bool_], lacking: str, hint: str = ""
) -> Check:
    rows, cells = np.flatnonzero(mask), table.text(column)
    return counted(
        len(rows),
        (
            table.where(row) + (f" ({quoted(cell)})" if (cell := cells[row].as_py()) else "")
            for row in map(int, rows)
        ),
        found=f"Rows left out for lack of {lacking}",
        clean=f"Every row has {lacking}.",
        advice="If they belong to the test, fill them in: losing more from one arm biases it."
        + hint,
    )


def _blanks(
    table: Table, fates: list[tuple[Cells, str]], users: Users, given: Blank | None
) -> Check:
    found = [(cells, fate, np.flatnonzero(cells.blank)) for cells, fate in fates]
    details = [
        f"blanks in {named(cells.column)} {fate} ({len(rows):,}, first in {table.where(rows[0])})"
        for cells, fate, rows in found
        if len(rows)
    ]
    expected = not details or given is not None or len(users) < len(table)
    return Check(
        ok=expected,
        count=sum(len(rows) for _, _, rows in found),
        detail="; ".join(details) or "No cell is blank.",
        advice=None if expected else "If a blank means that a user did nothing, add --blank zero.",
    )


def _junk(table: Table, columns: list[Cells]) -> Check:
    return counted(
        sum(int(cells.junk.sum()) for cells in columns),
        chain.from_iterable(
            (table.describe(cells.column, int(row)) for row in np.flatnonzero(cells.junk))
            for cells in columns
        ),
        found="Cells that are no number, whose users are left out of that column",
        clean="Every value is a number.",
        advice="Mend these cells and compare again.",
    )
