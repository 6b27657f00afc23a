"""The rows of a user's query, over files or a PostgreSQL database, saved as Parquet."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from armwise.errors import InputError
from armwise.files.events.inputs import local_sources
from armwise.files.names import named
from armwise.files.problems import EmptyFileError, Problems
from armwise.files.s3 import without_secrets
from armwise.files.sql import Stream, connect, identifier
from armwise.files.tables.cells import text_column
from armwise.files.tables.sources import Source, name_of, read_parts
from armwise.files.text import LocalCopy

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_DATABASE = re.compile(r"postgres(ql)?://")
# A column of text gets a type if all its cells have one of these forms. 007 stays text.
_FORMS = {
    "BIGINT": r"-?(0|[1-9]\d{0,17})",
    "DOUBLE": r"-?(0|[1-9]\d{0,14})(\.\d+)?",
    "TIMESTAMPTZ": r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?",
    "BOOLEAN": r"(?i)true|false",
}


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
    import duckdb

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
                        views.setdefault(name, []).append(f"FROM {table}")
            for name, tables in views.items():
                db.execute(
                    f"CREATE VIEW {identifier(name)} AS {' UNION ALL BY NAME '.join(tables)}"
                )
            if (rows := db.sql(sql)) is None:
                raise InputError("--sql gives no rows: it must be a SELECT")
            rows.write_parquet(str(out))
    except duckdb.Error as error:
        raise InputError(f"--sql failed: {_first_lines(error)}") from None


def _load(db: "DuckDBPyConnection", source: Source, table: str) -> bool:
    """Through our own reader, as DuckDB's would guess at the order of day and month."""
    columns: dict[str, pa.DataType] = {}
    try:
        for part in read_parts(source, ()):
            if part.misfits:
                raise InputError(part.misfits[0])
            rows = part.arrow.select([n for n, name in enumerate(part.columns) if name])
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
    for name in (identifier(name) for name, kind in columns.items() if kind == pa.string()):
        tests = (f"bool_and(regexp_full_match({name}, '{form}'))" for form in _FORMS.values())
        fits = db.execute(f"SELECT {', '.join(tests)} FROM {table}").fetchall()[0]
        if True in fits:
            db.execute(f"ALTER TABLE {table} ALTER {name} TYPE {list(_FORMS)[fits.index(True)]}")
    return bool(columns)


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
