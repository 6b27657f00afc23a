"""From any source to a Table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Protocol

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.tables.column import Column, Wanted
from armwise.files.tables.delimited import delimited_parts
from armwise.files.tables.layout import Headerless, find_layout
from armwise.files.tables.table import Finder, Table, as_array
from armwise.files.tables.tidy import tidy
from armwise.files.tables.typed import frame_parts, json_parts, parquet_parts
from armwise.files.tables.workbook import read_workbook
from armwise.files.text import FilePath, kind_of


class Frame(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Source = FilePath | Frame


def read_table(
    source: Source,
    needs: Sequence[Column] = (),
    *,
    name: str | None = None,
    headerless: Headerless | None = None,
    optional: Sequence[Column] | None = None,
    encoded: Sequence[Column] = (),
    misfits_ok: bool = False,
) -> Table:
    """A whole table, which must have rows and the columns that it `needs`.

    `name` stands for a data frame in messages. `headerless` names the columns of a file that has
    no header, by their number. Naming the `optional` columns lets a reader skip all others.
    The `cells` of `encoded` columns may be dictionaries, which spares decoding them.
    With `misfits_ok` the caller reports the table's `misfits`.
    """
    wanted = Wanted(needs, optional, encoded)
    parts = list(_parts(source, wanted, name, headerless or {}, whole=True))
    table = parts[0] if len(parts) == 1 else _joined(parts)
    if table.misfits and not len(table):
        raise InputError(table.misfits[0])
    for column in needs:
        table.require(column)
    if table.misfits and not misfits_ok:
        raise InputError(table.misfits[0])
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    return table


def read_parts(
    source: Source,
    needs: Sequence[Column],
    *,
    headerless: Headerless | None = None,
    optional: Sequence[Column] | None = None,
) -> Iterator[Table]:
    """A table in parts of bounded size. The caller requires its columns, and reports `misfits`."""

    def parts(optional: Sequence[Column] | None) -> Iterator[Table]:
        return _parts(source, Wanted(needs, optional), None, headerless or {}, whole=False)

    @cache
    def from_whole(name: str, finder: Finder[object]) -> object:
        return finder(part.text(name) for part in parts([Column(name)]) if name in part.columns)

    return (replace(part, from_whole=from_whole) for part in parts(optional))


def name_of(source: Source, name: str | None = None) -> str:
    """What messages call a source."""
    return str(source) if isinstance(source, str | os.PathLike) else name or "the table"


def _parts(
    source: Source,
    wanted: Wanted,
    name: str | None,
    headerless: Headerless,
    *,
    whole: bool,
) -> Iterator[Table]:
    if not isinstance(source, str | os.PathLike):
        yield from frame_parts(source, name_of(source, name), wanted, whole=whole)
        return
    match kind_of(source):
        case "parquet":
            yield from parquet_parts(source, wanted, whole=whole)
        case "json":
            yield from json_parts(source)
        case "workbook":
            yield tidy(read_workbook(source, wanted.needs))
        case "text":
            layout = find_layout(source, wanted.needs, headerless)
            yield from map(tidy, delimited_parts(source, layout, wanted, whole=whole))


def _joined(parts: list[Table]) -> Table:
    return replace(
        parts[0],
        arrow=pa.concat_tables((part.arrow for part in parts), promote_options="default"),
        positions=np.concatenate([as_array(part.positions) for part in parts]),
        misfits=tuple(misfit for part in parts for misfit in part.misfits),
        notes=tuple(note for part in parts for note in part.notes),
    )
