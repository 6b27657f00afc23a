"""Rows of purchases as whole orders. The rows of one order may be anywhere in any of the files."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.events.mapping import OTHER_CELLS
from armwise.files.names import plural, quoted
from armwise.files.problems import Problems
from armwise.files.sql import Stream, connect, query
from armwise.model.columns import EVENT_SCHEMA, GROUP_ROWS
from armwise.model.events import Conversion
from armwise.model.values import MAX_SLATE_ITEMS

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
    """Takes rows of conversions, on disk past a limit, and gives their orders at the end."""

    def __init__(self, folder: Path, order_value: str | None) -> None:
        self._db = connect(memory_limit="300MiB", temp_directory=str(folder), threads=2)
        self._db.register("none", Stream(pa.Table.from_batches([], _ROWS)))
        self._db.execute("CREATE TABLE sent AS FROM none")
        self._rows, self._are_totals = 0, order_value == "total"
        self._order_value = order_value
        self._waiting: list[pa.Table] = []

    def add(self, rows: pa.Table, file: int, *, is_flat: bool) -> None:
        """Rows that are not flat are whole orders, unless they name an item."""
        marks = {"file": np.full(len(rows), file, np.int32), "is_flat": np.full(len(rows), is_flat)}
        self._waiting.append(
            pa.table(dict(zip(rows.column_names, rows.columns, strict=True)) | marks)
        )
        self._rows += len(rows)
        # An insert has a price of its own, so small parts go in together.
        if sum(map(len, self._waiting)) >= GROUP_ROWS:
            self._insert()

    def _insert(self) -> None:
        if self._waiting:
            rows = pa.concat_tables(self._waiting, promote_options="default")
            self._db.register("part", Stream(rows))
            self._db.execute("INSERT INTO sent BY NAME FROM part")
            self._waiting = []

    def whole(self, problems: Problems) -> Iterator[pa.Table]:
        """The orders, each with the `file` that it came from, or -1 if it was put together."""
        self._insert()
        with self._db as db:
            if not self._rows:
                return
            db.execute(resources.files(__package__).joinpath("sql/orders.sql").read_text())
            shared = db.execute("SELECT count(*), min(id) FROM placeholders").fetchall()[0]
            if shared[0]:
                problems.note(
                    f"Order ids that many users share, such as {quoted(shared[1])}, are taken as "
                    "none, and each of their rows as a purchase"
                )
            values = self._order_value or self._what_values_are()
            self._are_totals = values == "total"
            self._note_joined(problems)
            kinds = f"{self._are_totals}, {values == 'line'}, {MAX_SLATE_ITEMS}"
            shares = self._rows // _ROWS_AT_ONCE + 1
            joined = (f"FROM joined({kinds}, {n}, {shares})" for n in range(shares))
            for sql in ("FROM whole_rows", *joined):
                for batch in db.sql(sql).to_arrow_reader(100_000):
                    yield pa.table(batch).select(_ORDERS.names).cast(_ORDERS)

    def refunds(self, rows: pa.Table) -> pa.Table:
        """Once the orders are whole: where their lines repeat a total, so do those of a refund."""
        if not self._are_totals:
            return rows
        once = 'QUALIFY row_number() OVER (PARTITION BY "user", "order", time, value, file) = 1'
        return query(f"FROM rows {once}", rows).cast(rows.schema)

    def _what_values_are(self) -> str | None:
        """Whether each row has its line's amount, or repeats its order's total, if any show it."""
        [(orders, repeating, example, priced, varies)] = self._db.execute(
            "FROM evidence"
        ).fetchall()
        if 2 * repeating <= orders:
            return "line" if orders else None
        if repeating == orders and (priced or (varies and orders >= _ENOUGH_ORDERS)):
            return "total"
        raise InputError(
            f"the rows of order {quoted(example)} have different lines and the same value "
            f"({repeating:,} of {plural(orders, 'order')} with several lines are so). "
            "Say what a row's value is: "
            "--order-value line to add them up, or --order-value total to count it once"
        )

    def _note_joined(self, problems: Problems) -> None:
        [(rows, orders, later)] = self._db.execute("FROM joined_counts").fetchall()
        if rows:
            how = "the total that they repeat" if self._are_totals else "the sum of its lines"
            problems.note(f"{rows:,} rows make {plural(orders, 'order')}, each worth {how}")
        if later:
            problems.note(
                f"{later:,} rows with no item came over an hour after their order's first, and are "
                "taken as that order sent again"
            )
