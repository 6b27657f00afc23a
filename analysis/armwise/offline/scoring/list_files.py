"""What reading the truth and reading a run share."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from armwise.errors import InputError
from armwise.files.tables import Column, Source, Table, read_table
from armwise.model.values import MAX_MAGNITUDE
from armwise.offline.columns import (
    ITEM,
    PREDICTION,
    PROBABILITY,
    SCORE,
    USER,
)
from armwise.offline.scoring.nested_json import read_nested
from armwise.offline.scoring.packed import ITEMS
from armwise.offline.scoring.pairs import Ids, Pairs
from armwise.offline.table_shape import no_matrix
from armwise.ranking.order import Floats

SCORES = (SCORE, PROBABILITY, PREDICTION)
SWAPPED = "the truth comes first, then the runs"

_HEADERLESS = {
    2: ("user", "item"),
    3: ("user", "item", "third"),
    4: ("user", "item", "third", "fourth"),
    # As in trec_eval, the scores alone order a TREC run, whatever ranks it states.
    6: ("user", "q0", "item", "stated_rank", "score", "run"),
}


def read_cells(
    source: Source, name: str, optional: Sequence[Column] | None = None, *, value: str = "score"
) -> Table:
    """A table of users and items, or of users and their lists. `value` names nested JSON's."""
    if (nested := read_nested(source, value)) is not None:
        return nested
    item = ITEM.also(*ITEMS.names)
    with no_matrix(source, name, item):
        return read_table(
            source,
            [USER, item],
            name=name,
            headerless=_HEADERLESS,
            optional=optional,
            encoded=[USER, ITEM],
        )


def first_of(table: Table, *columns: Column) -> str | None:
    """The name of the first of these columns that the table has."""
    return next(filter(None, map(table.find, columns)), None)


def numbers_of(table: Table, column: Column | str, *, blank_ok: bool = False) -> Floats:
    """A column of numbers."""
    numbers: Floats = table.numbers(column, blank_ok=blank_ok).to_numpy()
    return numbers


def grades_of(table: Table, column: str, *, blank_ok: bool = False) -> Floats:
    """Numbers that will be added up, unlike scores, which are only compared."""
    grades = numbers_of(table, column, blank_ok=blank_ok)
    if (huge := abs(grades) > MAX_MAGNITUDE).any():
        wanted = f"a number of at most {MAX_MAGNITUDE:g} in size"
        raise InputError(table.complaint(column, int(huge.argmax()), wanted))
    return grades


def pairs_of(table: Table, values: Floats, item: Column | str = ITEM) -> Pairs:
    """These values by the table's users and items."""
    return Pairs.of(table.name, *ids_of(table, item), values, table.where)


def ids_of(table: Table, item: Column | str) -> tuple[Ids, Ids]:
    """The users and the items, read side by side."""
    with ThreadPoolExecutor(1) as helper:
        users = helper.submit(_ids, table, USER)
        items = _ids(table, item)
        return users.result(), items


def _ids(table: Table, column: Column | str) -> Ids:
    """The same as from `table.ids`, at the cost of checking and spelling each id only once."""
    name, cells = table.require(column), table.cells(column)

    def spell(distinct: pa.ChunkedArray) -> pa.ChunkedArray:
        return replace(table, arrow=pa.table({name: distinct})).ids(name)

    if not cells.null_count:
        # Only the whole column can say on which line a bad id is.
        with suppress(InputError, pa.ArrowException):
            return Ids.of(cells, spell)
    return Ids.of(table.ids(column))
