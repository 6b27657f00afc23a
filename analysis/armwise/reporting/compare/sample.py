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
from armwise.reporting.compare.arms import NO_ARM, Arms, read_arms
from armwise.reporting.compare.findings import counted
from armwise.reporting.compare.measures import Blank, Cells, Floats
from armwise.reporting.compare.users import Users, user_ids, users_by_id, users_by_row
from armwise.results.report import Check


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
    checks = {
        "rows_without_arm": _left_out(table, asked.arm, ~keep, "an arm"),
        "arm_names": arms.check,
    }
    misfits = Problems(len(table.misfits), list(table.misfits[:EXAMPLES]), list(table.notes))
    if unreadable := unreadable_rows(misfits):
        checks["unreadable_rows"] = unreadable
    if asked.user:
        ids = user_ids(table, asked.user)
        nameless = keep & np.asarray(ids.is_null())
        checks["rows_without_user"] = _left_out(table, asked.user, nameless, "a user")
        keep &= ~nameless
        if not keep.any():
            raise InputError(f"{table.name}: no row has both an arm and a user")
        table = table.filter(keep)
        users = users_by_id(table, ids.filter(keep), arms.of_row[keep])
    else:
        table = table.filter(keep)
        users = users_by_row(table, arms.of_row[keep])

    values: dict[str, list[Floats]] = {metric: [] for metric in cells}
    fates: dict[str, tuple[Cells, str]] = {}
    for metric, parts in cells.items():
        for part in (part.filter(keep) for part in parts):
            rule = measures.blank_rule(table, part, users, asked.blank)
            values[metric].append(measures.per_user(part, users, rule))
            fates[part.column] = (part, "count as 0" if rule == "zero" else "are left out")
    before = None
    if covariate:
        covariate = covariate.filter(keep)
        before = measures.covariate_per_user(covariate, users)
        fates[covariate.column] = (covariate, "stand for the mean")
    checks |= users.checks | {
        "blank_cells": _blanks(table, list(fates.values()), users, asked.blank),
        "junk_cells": _junk(table, [part for part, _ in fates.values()]),
    }
    return TableOfUsers(arms=arms, users=users, values=values, covariate=before, checks=checks)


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
    rows, cells = np.flatnonzero(mask), table.text(column)
    return counted(
        len(rows),
        (
            table.where(row) + (f" ({quoted(cell)})" if (cell := cells[row].as_py()) else "")
            for row in map(int, rows)
        ),
        found=f"Rows left out for lack of {lacking}",
        clean=f"Every row has {lacking}.",
        advice="If they belong to the test, fill them in: losing more from one arm biases it.",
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
