"""Rows of purchases as whole orders. The rows of one order may be anywhere in any of the files."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.events.mapping import OTHER_CELLS
from armwise.files.names import plural, quoted
from armwise.files.parallel import in_parallel
from armwise.files.problems import Problems
from armwise.files.sql import Stream, connect, query, script, select
from armwise.model.columns import EVENT_SCHEMA, GROUP_ROWS
from armwise.model.events import Conversion
from armwise.model.values import MAX_SLATE_ITEMS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_OWN = [EVENT_SCHEMA.field(name) for name in Conversion.__struct_fields__]
_LINE = EVENT_SCHEMA.field("lines").type.value_type
_ROWS = pa.schema(
    [*_OWN, *_LINE, (OTHER_CELLS, pa.uint64()), ("file", pa.int32()), ("is_flat", pa.bool_())]
)
_ORDERS = pa.schema([*_OWN, ("file", pa.int32())])
# To bound memory, no more than about this many rows are joined at a time.
_ROWS_AT_ONCE = 200_000
_SHARED_ID = "An order id that many users share, {}, is taken as none, and each row as a purchase"
# With fewer orders than this, lines of equal value may be chance.
_ENOUGH_ORDERS = 5


class _Joined(NamedTuple):
    orders: list[pa.Table]
    # "line" or "total", if anything shows which.
    values: str | None
    # Lines, their orders, and the rows that came much later.
    counts: tuple[int, ...]
    placeholder: str | None


class Orders:
    """Keeps rows of conversions on disk, and gives their orders at the end."""

    def __init__(self, folder: Path, order_value: str | None) -> None:
        self._folder, self._order_value = folder, order_value
        self._waiting: list[pa.Table] = []
        # For each file of saved rows, the fingerprints of their order ids. 0 stands for none.
        self._ids: list[NDArray[np.uint64]] = []

    def add(self, rows: pa.Table, *, is_flat: bool) -> None:
        """Rows, with their `file`, that are not flat are whole orders unless they name an item."""
        self._waiting.append(rows.append_column("is_flat", pa.repeat(is_flat, len(rows))))
        if sum(map(len, self._waiting)) >= GROUP_ROWS:
            self._save()

    def whole(self, problems: Problems) -> Iterator[pa.Table]:
        """The orders, each with the `file` that it came from, or -1 if it was put together."""
        self._save()
        every = np.sort(np.concatenate([np.zeros(0, np.uint64), *self._ids]))
        repeats = every[1:][(every[1:] == every[:-1]) & (every[1:] != 0)]
        # Only a row whose order id is in another row too needs the others. They get a share each.
        shares = -(-2 * len(repeats) // _ROWS_AT_ONCE)
        places = [_share_of(ids, repeats, shares) for ids in self._ids]
        self._ids.clear()
        for number, place in enumerate(places):
            if (place < 0).any():
                yield _as_orders(
                    query(
                        f"{script('whole_order')} FROM whole('rows')",
                        self._saved(number, place < 0),
                    )
                )
        if not shares:
            return

        def join(share: int) -> _Joined:
            rows = (self._saved(number, place == share) for number, place in enumerate(places))
            return _joined(pa.concat_tables(rows), self._order_value)

        # The first share is a fair sample, and says for all what their values are.
        first = join(0)
        self._order_value = first.values or "unknown"  # so that no later share decides anew
        counts = np.zeros(3, int)
        for found in chain([first], in_parallel(join, range(1, shares))):
            counts += found.counts
            if found.placeholder:
                problems.note(_SHARED_ID.format(quoted(found.placeholder)))
            yield from found.orders
        for note in _notes(*counts.tolist(), are_totals=self._order_value == "total"):
            problems.note(note)

    def _saved(self, number: int, wanted: NDArray[np.bool_]) -> pa.Table:
        with pa.memory_map(str(self._folder / str(number))) as file:
            return pa.ipc.open_file(file).read_all().take(np.flatnonzero(wanted))

    def _save(self) -> None:
        if self._waiting:
            none = pa.Table.from_batches([], _ROWS)
            rows = pa.concat_tables(
                [none, *self._waiting], promote_options="default"
            ).combine_chunks()
            with pa.ipc.new_file(str(self._folder / str(len(self._ids))), _ROWS) as saved:
                saved.write(rows)
            self._ids.append(
                np.asarray(select('if("order" IS NULL, 0, hash("order"))', rows)[0], np.uint64)
            )
            self._waiting = []

    def refunds(self, rows: pa.Table) -> pa.Table:
        """Once the orders are whole: where their lines repeat a total, so do those of a refund."""
        if self._order_value != "total":
            return rows
        once = 'QUALIFY row_number() OVER (PARTITION BY "user", "order", time, value, file) = 1'
        return query(f"FROM rows {once}", rows).cast(rows.schema)


def _share_of(
    ids: NDArray[np.uint64], repeats: NDArray[np.uint64], shares: int
) -> NDArray[np.int16]:
    """For each row its share, or -1 if no other row has its id."""
    if not shares:
        return np.full(len(ids), -1, np.int16)
    is_repeated = repeats.take(repeats.searchsorted(ids), mode="clip") == ids
    return np.where(is_repeated, (ids % np.uint64(shares)).astype(np.int16), np.int16(-1))


def _joined(rows: pa.Table, values: str | None) -> _Joined:
    # On one thread, lines keep their order.
    with connect(threads=1) as db:
        db.register("part", Stream(rows))
        db.execute(
            'CREATE TABLE sent AS SELECT *, hash(hash("user"), goal, "order") AS o FROM part'
        )
        db.execute(script("whole_order") + script("orders"))
        values = values or _what_values_are(db)
        joined = f"joined({values == 'total'}, {values == 'line'}, {MAX_SLATE_ITEMS})"
        found = (
            db.sql(f"FROM {name}").to_arrow_table() for name in ("whole('first_copies')", joined)
        )
        return _Joined(
            [_as_orders(orders) for orders in found],
            values,
            db.execute("FROM joined_counts").fetchall()[0],
            db.execute("SELECT min(id) FROM placeholders").fetchall()[0][0],
        )


def _what_values_are(db: "DuckDBPyConnection") -> str | None:
    """Whether each row has its line's amount, or repeats its order's total, if any show it."""
    [(orders, repeating, example, priced, varies)] = db.execute("FROM evidence").fetchall()
    if 2 * repeating <= orders:
        return "line" if orders else None
    if repeating == orders and (priced or (varies and orders >= _ENOUGH_ORDERS)):
        return "total"
    raise InputError(
        f"the rows of order {quoted(example)} have different lines and the same value "
        f"({repeating:,} of {plural(orders, 'order')} with several lines are so). Say what a row's "
        "value is: --order-value line to add them up, or --order-value total to count it once"
    )


def _notes(rows: int, orders: int, later: int, *, are_totals: bool) -> Iterator[str]:
    if rows:
        how = "the total that they repeat" if are_totals else "the sum of its lines"
        yield f"{rows:,} rows make {plural(orders, 'order')}, each worth {how}"
    if later:
        yield (
            "Rows with no item that came over an hour after their order's first are taken as that "
            f"order sent again: {later:,}"
        )


def _as_orders(rows: pa.Table) -> pa.Table:
    return rows.select(_ORDERS.names).cast(_ORDERS)
