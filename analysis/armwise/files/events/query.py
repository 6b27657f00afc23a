"""The rows of a user's query, over files or a PostgreSQL database, saved as Parquet."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.events.inputs import local_sources
from armwise.files.names import fold, named
from armwise.files.problems import EmptyFileError, Problems
from armwise.files.s3 import without_secrets
from armwise.files.sql import Stream, connect, identifier
from armwise.files.tables import Table
from armwise.files.tables.cells import text_column
from armwise.files.tables.sources import Source, name_of, read_parts
from armwise.files.text import LocalCopy

_DATABASE = re.compile(r"postgres(ql)?://")
# A column of text gets a type if all its cells have one of these forms. 007 stays text.
_FORMS = {
    "BIGINT": r"-?(0|[1-9]\d{0,17})",
    "DOUBLE": r"-?(0|[1-9]\d{0,8})(\.\d{1,6})?",
    "TIMESTAMPTZ": r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+(Z| UTC|[+-][\d:]+)?)?)?",
    "BOOLEAN": r"(?i)true|false",
}
# As a float, the id 1.10 would become 1.1.
_ID_NAME = re.compile(r"(id|sku|code|user|item|product|order|request|alias|customer)$")
# In a file that is not separated by commas, only the reader knows what these numbers mean.
_LOCAL_NUMBER = r"^-?(\d[\d.]*,\d+|\d{1,3}\.\d{3})$"


def query_result(sql: str, given: Sequence[Source], folder: Path, problems: Problems) -> LocalCopy:
    """Run a query on the database that is given, or else in DuckDB on the tables that are."""
    result = LocalCopy(folder / "result.parquet", "the result of --sql")
    databases = [url for url in given if isinstance(url, str) and _DATABASE.match(url)]
    if databases and len(given) > 1:
        raise InputError("--sql reads one database or some files, and not both")
    if databases:
        _from_postgres(sql, databases[0], result.path)
    else:
        _from_files(sql, local_sources(given, folder, problems), folder, result.path)
    return result


def _from_files(sql: str, sources: Iterable[Source], folder: Path, out: Path) -> None:
    try:
        with connect(memory_limit="700MiB", temp_directory=str(folder)) as db:
            db.execute("SET python_enable_replacements = false")
            db.execute("CREATE SCHEMA loaded")
            views: dict[str, list[str]] = {}
            for number, source in enumerate(sources):
                if _load(db, source, table := f"loaded.t{number}"):
                    is_file = isinstance(source, str | os.PathLike)
                    stem = Path(name_of(source)).name.partition(".")[0].lower() if is_file else ""
                    for name in {"input", stem or "input"}:
                        views.setdefault(name, []).append(table)
            for name, tables in views.items():
                db.execute(f"CREATE VIEW {identifier(name)} AS {_union(tables)}")
            if (rows := db.sql(sql)) is None:
                raise InputError("--sql gives no rows: it must be a SELECT")
            rows.write_parquet(str(out))
    except duckdb.Error as error:
        raise InputError(f"--sql failed: {_first_lines(error)}") from None


def _load(db: duckdb.DuckDBPyConnection, source: Source, table: str) -> bool:
    """Through our own reader, as DuckDB's would guess at the order of day and month."""
    columns: dict[str, pa.DataType] = {}
    try:
        for part in read_parts(source, ()):
            if part.misfits:
                raise InputError(part.misfits[0])
            rows = pa.table({name: _cells(part, name) for name in part.columns if name})
            if not columns:
                db.register("part", Stream(rows[:0]))
                db.execute(f"CREATE TABLE {table} AS FROM part")
            for name in (name for name in rows.column_names if columns and name not in columns):
                db.execute(f"ALTER TABLE {table} ADD {identifier(name)} VARCHAR")
            columns |= dict(zip(rows.column_names, rows.schema.types, strict=True))
            db.register("part", Stream(rows))
            db.execute(f"INSERT INTO {table} BY NAME FROM part")
    except EmptyFileError:
        return False
    for name in (name for name, kind in columns.items() if kind == pa.string()):
        column = identifier(name)
        tests = (f"bool_and(regexp_full_match({column}, '{form}'))" for form in _FORMS.values())
        fits = db.execute(f"SELECT {', '.join(tests)} FROM {table}").fetchall()[0]
        kind = next((kind for kind, fit in zip(_FORMS, fits, strict=True) if fit), None)
        if kind and not (kind == "DOUBLE" and _ID_NAME.search(fold(name))):
            with suppress(duckdb.ConversionException):
                db.execute(f"ALTER TABLE {table} ALTER {column} TYPE {kind}")
    return bool(columns)


def _cells(part: Table, name: str) -> pa.ChunkedArray:
    cells = part.cells(name)
    if part.separator in (None, ",") or _ID_NAME.search(fold(name)):
        return cells
    if not pc.any(pc.match_substring_regex(cells, _LOCAL_NUMBER)).as_py():
        return cells
    numbers = part.numbers_or_null(name)
    return numbers.cast(pa.string()) if numbers.null_count == cells.null_count else cells


def _union(tables: Sequence[str]) -> str:
    """Equal rows of one table each count, and those of two count once, as without a query."""
    if len(tables) == 1:
        return f"FROM {tables[0]}"
    numbered = (
        f"SELECT *, row_number() OVER (PARTITION BY t) AS _nth FROM {t} AS t" for t in tables
    )
    return f"SELECT * EXCLUDE (_nth) FROM ({' UNION BY NAME '.join(numbered)})"


def _from_postgres(sql: str, url: str, out: Path) -> None:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError(
            'PostgreSQL needs an extra: run `pip install ".[postgres]"` in the clone'
        ) from None
    try:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(sql.strip().rstrip(";"))
            batches = cursor.fetch_record_batch()
            empty = _storable(pa.Table.from_batches([], batches.schema))
            with pq.ParquetWriter(out, empty.schema) as writer:
                for batch in batches:
                    writer.write(_storable(pa.table(batch)))
    except (dbapi.Error, OSError, pa.ArrowException) as error:
        cause = _first_lines(error)
        if password := re.search(r"://[^:/]*:(.+)@|[?&]password=([^&]+)", url):
            for secret in (password[1] or password[2], unquote(password[1] or password[2])):
                cause = cause.replace(secret, "…")
        raise InputError(f"--sql failed on {without_secrets(url)}: {cause}") from None


def _storable(rows: pa.Table) -> pa.Table:
    for place, field in enumerate(rows.schema):
        # It comes as a whole number of the smallest coins, which would be 100 times too much.
        if (field.metadata or {}).get(b"POSTGRESQL:type") == b"money":
            raise InputError(f"{named(field.name)} has the type money: select it with ::numeric")
        if pa.types.is_interval(field.type):  # Parquet has none
            rows = rows.set_column(place, field.name, text_column(rows[place].to_pylist()))
    return rows


def _first_lines(error: Exception) -> str:
    return " ".join(str(error).split("\n\nLINE")[0].split())[:600]
