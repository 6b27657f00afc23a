"""Tables with a row for each user, whose list stands in one cell."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from armwise.errors import InputError
from armwise.files.events.nested import list_separator, parse_list
from armwise.files.tables import Column, Table
from armwise.files.tables.cells import text_column
from armwise.files.tables.table import as_array
from armwise.offline.columns import USER

ITEMS = Column("items", "item_ids", "recommendations", "recommended_items", "recs")
LISTED_VALUES = Column("ratings", "relevances", "grades", "labels", "scores", "predictions")


def unpacked(table: Table) -> Table:
    """A row for each item, with its `rank`. Rows keep their lines, for messages."""
    cells = table.text(ITEMS).to_pylist()
    separator, lists = list_separator([table.text(ITEMS)]), []
    for row, cell in enumerate(cells):
        try:
            items = parse_list(cell, separator, of_numbers=False) if cell else []
        except InputError as error:
            raise InputError(f"{table.describe(ITEMS, row)}, which {error}") from None
        if any(isinstance(item, dict | list) for item in items):
            raise InputError(table.complaint(ITEMS, row, "a list of item ids alone"))
        lists.append(items)
    rows = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    if not len(rows):
        raise InputError(f"{table.name}: every list in `{table.require(ITEMS)}` is empty")
    columns = {
        "user": table.cells(USER).take(rows),
        "item": text_column(item for items in lists for item in items),
        "rank": [rank for items in lists for rank in range(1, len(items) + 1)],
    }
    return replace(table, arrow=pa.table(columns), positions=as_array(table.positions)[rows])
