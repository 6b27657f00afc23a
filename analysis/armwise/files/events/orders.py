"""Rows of purchases as whole orders. The rows of one order may be anywhere in any of the files."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.events.mapping import OTHER_CELLS
from armwise.files.names import plural, quoted
from armwise.files.problems import Problems
from armwise.files.sql import Stream, connect, query, select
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
# A list of lines cannot spill to disk, so this many rows are joined at a time.
_ROWS_AT_ONCE = 400_000
# With fewer orders than this, lines of equal value may be chance.
_ENOUGH_ORDERS = 5


class Orders:
    """Keeps rows of conversions on disk, and gives their orders at the end."""

    def __init__(self, folder: Path, order_value: str | None) -> None:
        self._folder, self._order_value = folder, order_value
        self._are_totals = order_value == "total"
        self._waiting: list[pa.Table] = []
        # For each file of saved rows, the fingerprints of their order ids. 0 stands for none.
        self._ids: list[NDArray[np.uint64]] = []

    def add(self, rows: pa.Table, file: int, *, is_flat: bool) -> None:
        """Rows that are not flat are whole orders, unless they name an item."""
        marks = {"file": np.full(len(rows), file, np.int32), "is_flat": np.full(len(rows), is_flat)}
        self._waiting.append(
            pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | marks)
        )
        if sum(map(len, self._waiting)) >= GROUP_ROWS:
            self._save()

    def whole(self, problems: Problems) -> Iterator[pa.Table]:
        """The orders, each with the `file` that it came from, or -1 if it was put together."""
        self._save()
        if not self._ids:
            return
        ids = np.sort(np.concatenate(self._ids))
        repeated = pa.array(np.unique(ids[1:][(ids[1:] == ids[:-1]) & (ids[1:] != 0)]))
        with connect(memory_limit="300MiB", temp_directory=str(self._folder), threads=2) as db:
            db.execute(_sql("whole_order"))
            db.register("part", Stream(pa.Table.from_batches([], _ROWS)))
            db.execute("CREATE TABLE sent AS FROM part")
            # Only a row whose order id is in another row too needs the others.
            for number, ids in enumerate(self._ids):
                with pa.ipc.open_file(pa.OSFile(str(self._folder / str(number)))) as saved:
                    rows, is_shared = saved.read_all(), pc.is_in(ids, repeated)
                db.register("part", Stream(rows.filter(is_shared)))
                db.execute("INSERT INTO sent FROM part")
                db.register("part", Stream(rows.filter(pc.invert(is_shared))))
                yield _as_orders(db.sql("FROM whole('part')").to_arrow_table())
            if len(repeated):
                yield from self._joined(db, problems)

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

    def _joined(self, db: "DuckDBPyConnection", problems: Problems) -> Iterator[pa.Table]:
        db.execute(_sql("orders"))
        values = self._order_value or _what_values_are(db)
        self._are_totals = values == "total"
        for note in _notes(db, self._are_totals):
            problems.note(note)
        kinds = f"{self._are_totals}, {values == 'line'}, {MAX_SLATE_ITEMS}"
        shares = db.execute("SELECT count(*) FROM sent").fetchall()[0][0] // _ROWS_AT_ONCE + 1
        joined = (f"FROM joined({kinds}, {n}, {shares})" for n in range(shares))
        for sql in ("FROM whole('first_copies')", *joined):
            yield from map(_as_orders, db.sql(sql).to_arrow_reader(100_000))

    def refunds(self, rows: pa.Table) -> pa.Table:
        """Once the orders are whole: where their lines repeat a total, so do those of a refund."""
        if not self._are_totals:
            return rows
        once = 'QUALIFY row_number() OVER (PARTITION BY "user", "order", time, value, file) = 1'
        return query(f"FROM rows {once}", rows).cast(rows.schema)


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


def _notes(db: "DuckDBPyConnection", are_totals: bool) -> Iterator[str]:
    [(shared,)] = db.execute("SELECT min(id) FROM placeholders").fetchall()
    [(rows, orders, later)] = db.execute("FROM joined_counts").fetchall()
    if shared:
        yield (
            f"Order ids that many users share, such as {quoted(shared)}, are taken as none, and "
            "each of their rows as a purchase"
        )
    if rows:
        how = "the total that they repeat" if are_totals else "the sum of its lines"
        yield f"{rows:,} rows make {plural(orders, 'order')}, each worth {how}"
    if later:
        yield (
            "Rows with no item that came over an hour after their order's first are taken as that "
            f"order sent again: {later:,}"
        )


def _sql(name: str) -> str:
    return resources.files(__package__).joinpath(f"sql/{name}.sql").read_text()


def _as_orders(rows: pa.Table | pa.RecordBatch) -> pa.Table:
    return pa.table(rows).select(_ORDERS.names).cast(_ORDERS)
