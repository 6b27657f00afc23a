"""A table as users, each with an arm and values, and the checks on what was left out."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import named, quoted
from armwise.files.placeholders import is_placeholder
from armwise.files.problems import EXAMPLES, Problems, too_many
from armwise.files.tables import Source, Table
from armwise.files.tables.cells import cell_text
from armwise.reporting.checks import unreadable_rows
from armwise.reporting.compare import measures
from armwise.reporting.compare.arms import NO_ARM, Arms, check_names, read_arms
from armwise.reporting.compare.findings import counted
from armwise.reporting.compare.hidden_ids import check_rows_are_users, possible_ids
from armwise.reporting.compare.loading import load
from armwise.reporting.compare.measures import Blank, Cells, Floats
from armwise.reporting.compare.question import Question
from armwise.reporting.compare.totals import refuse_totals
from armwise.reporting.compare.users import Users, repeated_ids, users_by_id, users_by_row
from armwise.results.report import Check

_FILL_IN = "If they belong to the test, fill them in: losing more from one arm biases it."
_ADVICE = {"an arm": f"{_FILL_IN} To keep a word such as `none` as an arm, name it in --weights."}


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
    table = load(source, asked)
    if too_many(len(table.misfits), len(table) + len(table.misfits)):
        raise InputError(f"{table.misfits[0]} ({len(table.misfits):,} rows are like this)")
    cells = {metric: measures.metric_cells(table, metric) for metric in asked.metrics}
    covariate = _covariate(table, asked.covariate, cells)
    has_data = np.logical_or.reduce([~np.isnan(parts[0].values) for parts in cells.values()])
    arms = read_arms(table, table.require(asked.arm), asked.control, asked.weights, has_data)

    keep = arms.of_row != NO_ARM
    checks = {"rows_without_arm": _left_out(table, asked.arm, ~keep, "an arm")}
    misfits = Problems(len(table.misfits), list(table.misfits[:EXAMPLES]), list(table.notes))
    if unreadable := unreadable_rows(misfits):
        checks["unreadable_rows"] = unreadable
    if asked.user:
        users, keep, found = _users_by_id(table, asked.user, arms)
    else:
        users = users_by_row(arms.of_row)
        found = _rows_as_users(table, asked, arms, cells[asked.metrics[0]][0])
    checks |= found | {"arm_names": check_names(table, arms, users.arm)}

    values: dict[str, list[Floats]] = {metric: [] for metric in cells}
    fates: dict[str, tuple[Cells, str]] = {}
    several_yes: dict[str, int] = {}
    for metric, parts in cells.items():
        for part in (part.only(keep) for part in parts):
            rule = measures.blank_rule(table, part, users, asked.blank)
            sums = measures.per_user(part, users, rule)
            if users.have_several_rows and table.find(metric) and measures.is_flag(part):
                several_yes[part.column] = int(np.count_nonzero(sums > 1))
                sums = np.minimum(sums, 1)
            values[metric].append(sums)
            fates[part.column] = (part, "count as 0" if rule == "zero" else "are left out")
    if any(several_yes.values()):
        checks["repeated_yes"] = _repeated_yes(several_yes)
    before = None
    if covariate:
        covariate = covariate.only(keep)
        before = measures.covariate_per_user(covariate, users)
        fates[covariate.column] = (covariate, "stand for the mean")
    checks |= {
        "blank_cells": _blanks(table, list(fates.values()), users, asked.blank),
        "junk_cells": _junk(table, [part for part, _ in fates.values()]),
    }
    return TableOfUsers(arms=arms, users=users, values=values, covariate=before, checks=checks)


def _users_by_id(
    table: Table, column: str, arms: Arms
) -> tuple[Users, NDArray[np.bool_], dict[str, Check]]:
    """Also which rows count, and the checks."""
    ids, has_arm = table.ids(column, blank_ok=True), arms.of_row != NO_ARM
    repeats, shared = repeated_ids(ids, has_arm)
    keep = has_arm & ~is_placeholder(ids)
    keep[shared.rows] = False
    if not keep.any():
        raise InputError(f"{table.name}: no row has both an arm and a user")
    users, two_arms = users_by_id(table, repeats, np.where(keep, arms.of_row, np.int8(NO_ARM)))
    nameless = _left_out(table, column, has_arm & ~keep, "a user")
    return users, keep, {"rows_without_user": nameless, "two_arms": two_arms}


def _rows_as_users(table: Table, asked: Question, arms: Arms, outcome: Cells) -> dict[str, Check]:
    if asked.rows_are_users:
        return {}
    refuse_totals(table, table.require(asked.arm), arms.of_row)
    columns = possible_ids(table, arms.of_row, asked.columns(table))
    check = check_rows_are_users(table, columns, arms.of_row, outcome.values)
    return {"repeated_users": check} if check else {}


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


def _left_out(table: Table, column: str, mask: NDArray[np.bool_], lacking: str) -> Check:
    rows, cells = np.flatnonzero(mask), table.cells(column)
    return counted(
        len(rows),
        (
            table.where(row)
            + (f" ({quoted(cell)})" if (cell := cell_text(cells[row].as_py())) else "")
            for row in map(int, rows)
        ),
        found=f"Rows left out for lack of {lacking}",
        clean=f"Every row has {lacking}.",
        advice=_ADVICE.get(lacking, _FILL_IN),
    )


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


def _blanks(
    table: Table, fates: list[tuple[Cells, str]], users: Users, given: Blank | None
) -> Check:
    details = [
        f"blanks in {named(cells.column)} {fate} "
        f"({len(cells.blank):,}, first in {table.where(cells.blank[0])})"
        for cells, fate in fates
        if len(cells.blank)
    ]
    expected = not details or given is not None or users.have_several_rows
    return Check(
        ok=expected,
        count=sum(len(cells.blank) for cells, _ in fates),
        detail="; ".join(details) or "No cell is blank.",
        advice=None if expected else "If a blank means that a user did nothing, add --blank zero.",
    )


def _junk(table: Table, columns: list[Cells]) -> Check:
    return counted(
        sum(len(cells.junk) for cells in columns),
        chain.from_iterable(
            (table.describe(cells.column, int(row)) for row in cells.junk) for cells in columns
        ),
        found="Cells that are no number, whose users are left out of that column",
        clean="Every value is a number.",
        advice="Mend these cells and compare again.",
    )
