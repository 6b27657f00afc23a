"""Holding a long file in little memory: only the columns that matter, and few of them as text."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.parallel import in_parallel
from armwise.files.tables import TIME, Column, Source, Table, read_table
from armwise.files.tables.cells import NULL_WORDS, null_where
from armwise.files.tables.numbers import plain_numbers
from armwise.files.tables.sources import joined, read_parts
from armwise.files.text import FilePath, kind_of
from armwise.reporting.compare.arms import rough_arms
from armwise.reporting.compare.hidden_ids import first_rows, possible_ids
from armwise.reporting.compare.question import Question
from armwise.reporting.compare.repeats import HEAD_ROWS
from armwise.reporting.compare.sparse_ids import IdsOfPart, SparseIds, ids_of_part, mostly_distinct

# A smaller file is simply read whole.
LONG_FILE_BYTES = 2 << 20


class _NotPlainError(Exception):
    """Only the whole table, as it is, can say what a cell means or what is wrong with it."""


@dataclass(frozen=True)
class _Plan:
    """The columns that are kept as floats, and as fingerprints."""

    asked: Question
    numbers: list[str]
    ids: list[str]


def load(source: Source, asked: Question) -> Table:
    """A table that gives the same report as the whole one would."""
    if isinstance(source, str | os.PathLike) and _is_long(source):
        with suppress(_NotPlainError):
            return _compact(source, asked)
    table = read_table(source, asked.needs, misfits_ok=True)
    return _with_sparse_ids(table, asked) if len(table) > HEAD_ROWS else table


def _is_long(path: FilePath) -> bool:
    return kind_of(path) in ("text", "parquet") and Path(path).stat().st_size >= LONG_FILE_BYTES


def _compact(path: FilePath, asked: Question) -> Table:
    head = next(read_parts(path, asked.needs))
    if not len(head) or not all(head.find(column) for column in asked.needs):
        raise _NotPlainError
    used, ids = asked.columns(head), _id_columns(head, asked)
    kept = map(Column, used + ids + (TIME.matches(head.columns) if asked.user else []))
    plan = _Plan(
        asked,
        numbers=[name for name in asked.number_columns(head) if _plain(head, name) is not None],
        ids=_worth_fingerprints(head, asked, ids),
    )
    table = _joined(partial(read_parts, path, asked.needs, optional=list(kept)), plan)
    # PyArrow keeps what it has freed, and NumPy could not use that.
    pa.default_memory_pool().release_unused()
    return table


def _id_columns(head: Table, asked: Question) -> list[str]:
    if asked.user:
        return [head.require(asked.user)]
    if asked.rows_are_users:
        return []
    return possible_ids(head, rough_arms(head, asked.arm), asked.columns(head))


def _worth_fingerprints(head: Table, asked: Question, ids: list[str]) -> list[str]:
    also_values = replace(asked, user=None).columns(head)
    return [name for name in ids if name not in also_values and mostly_distinct(head.text(name))]


def _with_sparse_ids(table: Table, asked: Question) -> Table:
    """Its ids are in memory already, but fingerprints still find their repeats sooner."""
    head, arrow = first_rows(table), table.arrow
    for name in _worth_fingerprints(head, asked, _id_columns(head, asked)):
        text, ids = table.text(name), SparseIds()
        parts = [text[start : start + HEAD_ROWS] for start in range(0, len(text), HEAD_ROWS)]
        for part in in_parallel(lambda part: ids_of_part(part, bool(asked.user)), parts):
            ids.add(part)
        arrow = arrow.set_column(table.columns.index(name), name, ids.column(parts))
    return replace(table, arrow=arrow)


def _joined(read: Callable[[], Iterator[Table]], plan: _Plan) -> Table:
    # These grow in place, whereas joining the parts at the end would hold each number twice.
    floats = {name: bytearray() for name in plan.numbers}
    ids = {name: SparseIds() for name in plan.ids}
    parts = []
    for part, found in in_parallel(partial(_shrunk, plan), read()):
        for name in plan.numbers:
            floats[name] += np.asarray(part.arrow[name]).data
        for name in plan.ids:
            ids[name].add(found[name])
        parts.append(replace(part, arrow=part.arrow.drop_columns(plan.numbers + plan.ids)))
    table = joined(parts)
    arrow = table.arrow
    for name in plan.numbers:
        arrow = arrow.append_column(name, pa.array(np.frombuffer(floats[name])))
    for name in plan.ids:
        arrow = arrow.append_column(name, ids.pop(name).column(part.text(name) for part in read()))
    return replace(table, arrow=arrow)


def _shrunk(plan: _Plan, part: Table) -> tuple[Table, dict[str, IdsOfPart]]:
    """With floats for numbers, and each arm's name held once."""
    cells = dict(zip(part.columns, part.arrow.columns, strict=True))
    arm = part.require(plan.asked.arm)
    cells[arm] = part.text(arm).dictionary_encode()
    for name in plan.asked.number_columns(part):
        if name in plan.numbers:
            cells[name] = _plain(part, name)
        if cells[name] is None or _has_marks(cells[name]):
            raise _NotPlainError
    ids = {name: ids_of_part(part.text(name), bool(plan.asked.user)) for name in plan.ids}
    return replace(part, arrow=pa.table(cells)), ids


def _plain(part: Table, column: str) -> pa.ChunkedArray | None:
    """The column as floats, unless it takes more than a cast to read it."""
    cells = part.arrow[column]
    if cells.type != pa.string():
        is_number = pa.types.is_primitive(cells.type) and not pa.types.is_temporal(cells.type)
        return cells.cast(pa.float64(), safe=False) if is_number else None
    if (values := plain_numbers(cells, part.separator)) is not None:
        return values
    return plain_numbers(null_where(pc.is_in(cells, pa.array(NULL_WORDS)), cells), part.separator)


def _has_marks(cells: pa.ChunkedArray) -> bool:
    """What a point or a comma means may rest on any cell of any column."""
    marked = (pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")
    return cells.type == pa.string() and any(marked)
