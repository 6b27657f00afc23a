"""One JSON object with an entry for each user, as pytrec_eval, ranx and BEIR have theirs."""

import json
import re
from collections.abc import Iterator
from os import PathLike
from typing import Any

import pyarrow as pa

from armwise.errors import InputError
from armwise.files.names import quoted
from armwise.files.tables import Source, Table
from armwise.files.tables.cells import text_column
from armwise.files.text import kind_of, open_text, read_text
from armwise.offline.columns import ITEM, USER

_OPENING = re.compile(r'\s*\{\s*"(?:[^"\\]|\\.)*"\s*:\s*[\[{]')

# An object is kept as its pairs, so that a key which comes twice is seen.
Entries = tuple[tuple[str, Any], ...]


def read_nested(source: Source, value: str) -> Table | None:
    """`{user: {item: number}}` as rows with that column, or `{user: [item]}` as lists.

    None for any other source, such as JSON Lines.
    """
    entries = _entries(source)
    if entries is None or not all(isinstance(own, tuple | list) for _, own in entries):
        return None
    keys = [key for key, _ in entries]
    if USER.matches(keys) and (ITEM.matches(keys) or "items" in keys):
        columns = _frame_columns(str(source), entries)
    elif all(isinstance(own, list) for _, own in entries):
        lists = ([dict(e) if isinstance(e, tuple) else e for e in own] for _, own in entries)
        columns = {"user": keys, "items": list(map(json.dumps, lists))}
    else:
        rows = list(_rows(str(source), entries))
        columns = {name: [row[n] for row in rows] for n, name in enumerate(("user", "item", value))}
    arrow = pa.table({name: text_column(cells) for name, cells in columns.items()})
    if not len(arrow):
        raise InputError(f"{source} has no items")
    return Table(name=str(source), arrow=arrow, positions=range(1, len(arrow) + 1), unit="entry")


def _entries(source: Source) -> Entries | None:
    if not isinstance(source, str | PathLike) or kind_of(source) != "json":
        return None
    with open_text(source) as text:
        if not _OPENING.match(text.read(10_000)):
            return None
    try:
        entries: Entries = json.loads(read_text(source), object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise InputError(f"{source}, line {error.lineno} is not JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from None
    return entries


def _rows(name: str, entries: Entries) -> Iterator[tuple[str, str, object]]:
    for user, own in entries:
        if own and isinstance(own, list):
            raise InputError(f"{name}: {quoted(user)} has a list, and others an object: give one")
        for item, value in own:
            if isinstance(value, tuple | list):
                raise InputError(
                    f"{name}: {quoted(item)} under {quoted(user)} holds more than a number: "
                    'write {"user": {"item": 1}}'
                )
            yield user, item, value


def _frame_columns(name: str, entries: Entries) -> dict[str, list[Any]]:
    """pandas writes a table column by column, which is nested in the same way."""
    cells = {key: dict(own if isinstance(own, tuple) else enumerate(own)) for key, own in entries}
    rows = next(iter(cells.values())).keys()
    if any(column.keys() != rows for column in cells.values()):
        raise InputError(f"{name} has columns of different lengths")
    return {key: [column[row] for row in rows] for key, column in cells.items()}
