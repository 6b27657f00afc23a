"""Shops export a product's variants as rows of their own, with no title or category."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.tables import Column, Table

# Shopify's rows share a handle. WooCommerce's name their parent by its SKU, or as `id:` and its ID.
_HANDLE, _PARENT, _SKU, _ID = VARIANT_COLUMNS = tuple(
    map(Column, ("handle", "parent", "sku", "id"))
)


def without_pictures(table: Table, columns: list[str]) -> Table:
    """Shopify gives each further picture a row with a handle, and with all these columns blank."""
    if not table.find(_HANDLE):
        return table
    return table.filter(np.any([np.asarray(table.text(c).is_valid()) for c in columns], axis=0))


def product_rows(table: Table) -> pa.ChunkedArray | None:
    """For each variant, the row of its product. None if the table does not say."""
    if table.find(_HANDLE):
        return _first_row_with(table.text(_HANDLE), table.text(_HANDLE))
    keys = [key for key in (_SKU, _ID) if table.find(key)] if table.find(_PARENT) else []
    if not keys:
        return None
    parents = table.text(_PARENT)
    named = {_SKU: parents, _ID: pc.struct_field(pc.extract_regex(parents, "^id:(?P<id>.+)"), 0)}
    return pc.coalesce(*(_first_row_with(named[key], table.text(key)) for key in keys))


def _first_row_with(wanted: pa.ChunkedArray, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.index_in(wanted, cells.combine_chunks(), skip_nulls=True)
