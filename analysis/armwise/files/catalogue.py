"""Reads a catalogue of items, and works a later file into one that is stored."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.categories import first_categories
from armwise.files.names import plural
from armwise.files.sql import Stream, connect, query
from armwise.files.tables import ITEM, Column, Source, Table, read_table
from armwise.files.tables.cells import first_where
from armwise.files.text import LocalCopy, kind_of, open_text, read_text
from armwise.files.variants import VARIANT_COLUMNS, product_rows, without_pictures
from armwise.model.values import MAX_ID_BYTES, MAX_MAGNITUDE

MAX_ITEMS = 500_000
MAX_TITLE_LENGTH = 200

# An item has one row that `is_current`, unless it was removed. Each of the others keeps a category
# that it once had. `since` is when it got a row's category, in microseconds.
CATALOGUE_SCHEMA = pa.schema(
    {
        "item": pa.string(),
        "title": pa.string(),
        "category": pa.string(),
        "price": pa.float64(),
        "since": pa.int64(),
        "is_current": pa.bool_(),
    }
)

_COLUMNS = (
    ITEM.also("id", "g:id", "variant_sku", "asin", "stock_code", "track_id", "content_id"),
    Column("title", "name", "item_name", "product_name", "product_title", "prod_name", "g:title"),
    Column(
        *("category", "categories", "item_category", "product_category", "category_name"),
        *("product_category_name", "product_type", "g:product_type", "genre", "genres"),
        *("google_product_category", "category_id", "department"),
    ),
    Column("price", "unit_price", "item_price", "variant_price", "regular_price", "g:price"),
)
# The fields of a JSON object that may hold the list of items.
_WRAPPERS = ("items", "products", "catalogue", "catalog", "data")

_WITH_ANY_FIELD = "FROM rows WHERE COALESCE(title, category) IS NOT NULL OR price IS NOT NULL"
# A field that an item's rows give more than once is that of the last.
_EACH_ITEM_ONCE = f"""
    SELECT
        item,
        LEFT(ARG_MAX(title, place), {MAX_TITLE_LENGTH}) AS title,
        ARG_MAX(category, place) AS category,
        ARG_MAX(price, place) AS price,
        0 AS since,
        TRUE AS is_current
    FROM rows GROUP BY item ORDER BY item"""
_WITH_NEWS = """
    WITH pairs AS (
        SELECT
            item, old.category AS old_category, old.since AS old_since,
            old.item IS NOT NULL AS was_there, new.item IS NOT NULL OR $keep AS stays,
            COALESCE(new.title, IF($keep, old.title, NULL)) AS title,
            COALESCE(new.category, IF($keep, old.category, NULL)) AS category,
            COALESCE(new.price, IF($keep, old.price, NULL)) AS price,
            (old.title, old.category, old.price) AS before
        FROM (FROM stored WHERE is_current) AS old FULL JOIN new USING (item)
    )
    SELECT
        item, title, category, price,
        IF(was_there AND category IS NOT DISTINCT FROM old_category, old_since, $now) AS since,
        TRUE AS is_current,
        CASE
            WHEN NOT was_there THEN 'added'
            WHEN (title, category, price) IS DISTINCT FROM before THEN 'changed'
        END AS change
    FROM pairs WHERE stays
    UNION ALL
    SELECT item, NULL, old_category, NULL, old_since, FALSE, NULL
    FROM pairs WHERE old_category IS NOT NULL AND category IS DISTINCT FROM old_category
    UNION ALL
    SELECT *, NULL FROM stored WHERE NOT is_current
    ORDER BY item, since, is_current"""


@dataclass(frozen=True)
class CatalogueFile:
    """A file's items, with the column that gave each field and what was assumed."""

    items: pa.Table
    columns: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class Updated:
    """A catalogue after an import, and how many items that touched."""

    catalogue: pa.Table
    added: int
    changed: int
    removed: int


def read_catalogue(source: Source) -> pa.Table:
    """A file or a data frame of items, as `EventLog.catalogue` takes it."""
    return read_catalogue_file(source).items


def read_catalogue_file(source: Source, names: Mapping[str, str] | None = None) -> CatalogueFile:
    """`names` gives the columns of the fields whose names are unusual."""
    names = names or {}
    wanted = {c.name: Column(names[c.name]) if c.name in names else c for c in _COLUMNS}
    item, *others = wanted.values()
    with _unwrapped(source) as plain:
        table = read_table(
            plain, [item], name="the catalogue", optional=[*others, *VARIANT_COLUMNS]
        )
    found = {f: table.require(c) if f in names else table.find(c) for f, c in wanted.items()}
    columns = {field: name for field, name in found.items() if name}
    if len(columns) == 1:
        raise InputError(
            f"{table.name} has no column `title`, `category` or `price`: rename one, or name it "
            "as in --title COLUMN"
        )
    table = without_pictures(table, list(columns.values()))
    notes, blank = list(table.notes), pa.nulls(len(table), pa.string())
    fields = {
        "item": _short(table, columns["item"], table.ids(columns["item"])),
        "title": table.text(columns["title"]) if "title" in columns else blank,
        "category": _categories(table, columns["category"], notes)
        if "category" in columns
        else blank,
        "price": _prices(table, columns["price"]) if "price" in columns else blank.cast("double"),
        "place": pa.array(table.positions, pa.int64()),
    }
    rows = query(_WITH_ANY_FIELD, pa.table(fields | _inherited(table, fields, notes)))
    if not rows:
        raise InputError(f"{table.name} gives no item a title, a category or a price")
    if bare := len(table) - len(rows):
        notes.append(f"Left out {plural(bare, 'row')} with no title, category or price.")
    items = query(_EACH_ITEM_ONCE, rows).cast(CATALOGUE_SCHEMA)
    _refuse_too_many(len(items), table.name)
    if repeats := len(rows) - len(items):
        notes.append(f"An item is repeated in {plural(repeats, 'row')}: its last values count.")
    return CatalogueFile(items, columns, notes)


def updated(stored: pa.Table | None, new: pa.Table, now: int, *, replace: bool) -> Updated:
    """Unless it is replaced, a catalogue keeps every item and field that `new` leaves out."""
    stored = CATALOGUE_SCHEMA.empty_table() if stored is None else stored
    with connect(threads=1) as database:
        for name, rows in (("stored", stored), ("new", new)):
            database.register(name, Stream(rows))
        result = database.sql(_WITH_NEWS, params={"keep": not replace, "now": now}).to_arrow_table()
    changes = {one["values"]: one["counts"] for one in result["change"].value_counts().to_pylist()}
    before, after = (pc.sum(one["is_current"], min_count=0).as_py() for one in (stored, result))
    _refuse_too_many(after, "with those that it has, the catalogue")
    added, catalogue = changes.get("added", 0), result.drop_columns("change").cast(CATALOGUE_SCHEMA)
    return Updated(catalogue, added, changes.get("changed", 0), before + added - after)


@contextmanager
def _unwrapped(source: Source) -> Iterator[Source]:
    """A JSON document such as {"items": [...]}, or one item on several lines, as a plain list."""
    entries = _entries_in(source) if isinstance(source, str | os.PathLike) else None
    if entries is None:
        yield source
        return
    with tempfile.TemporaryDirectory(prefix="armwise-") as folder:
        path = Path(folder, "items.json")
        path.write_bytes(entries)
        yield LocalCopy(path, str(source))


def _entries_in(path: str | os.PathLike[str]) -> bytes | None:
    if kind_of(path) != "json":
        return None
    with open_text(path) as text:
        if not text.read(1000).lstrip().startswith("{"):
            return None
    try:
        fields = msgspec.json.decode(read_text(path), type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        return None  # JSON Lines, or a fault that the table's reader will name
    lists = (bytes(fields[name]) for name in _WRAPPERS if name in fields)
    entries = next((one for one in lists if one.startswith(b"[")), msgspec.json.encode([fields]))
    if not entries[1:-1].strip():
        raise InputError(f"{path} has no rows of data")
    return entries


def _categories(table: Table, column: str, notes: list[str]) -> pa.ChunkedArray:
    cells = table.cells(column)
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
    else:
        cells = table.ids(column, blank_ok=True)
    firsts, said = first_categories(cells, column)
    notes += said
    return _short(table, column, firsts)


def _inherited(table: Table, fields: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    """The titles and categories, with those of its product where a variant has none."""
    if (products := product_rows(table)) is None:
        return {}
    filled = {f: pc.coalesce(fields[f], fields[f].take(products)) for f in ("title", "category")}
    if count := max(fields[f].null_count - cells.null_count for f, cells in filled.items()):
        notes.append(f"Gave {plural(count, 'variant')} the title or category of the product.")
    return filled


def _prices(table: Table, column: str) -> pa.ChunkedArray:
    prices = table.numbers(column, blank_ok=True)
    odd = first_where(pc.or_(pc.less(prices, 0), pc.greater(prices, MAX_MAGNITUDE)))
    if odd is not None:
        raise InputError(table.complaint(column, odd, f"a price from 0 to {MAX_MAGNITUDE:g}"))
    return prices


def _short(table: Table, column: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """No event could name a longer one."""
    if (row := first_where(pc.greater(pc.binary_length(cells), MAX_ID_BYTES))) is not None:
        raise InputError(f"{table.where(row)}: `{column}` is longer than {MAX_ID_BYTES} bytes")
    return cells


def _refuse_too_many(items: int, what: str) -> None:
    if items > MAX_ITEMS:
        raise InputError(
            f"{what} has {items:,} items, and {MAX_ITEMS:,} is the most: leave out those that "
            "are never recommended"
        )
