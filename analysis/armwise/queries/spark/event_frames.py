"""The log as Spark reads it: Parquet on the executors, and tables from Arrow."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from armwise.errors import InputError
from armwise.model.columns import EVENT_SCHEMA
from armwise.queries.engine import COMMON_FIELDS, SQL_NAMES, own_fields
from armwise.queries.fetching import local_files
from armwise.queries.scope import micros
from armwise.queries.source import EventLog, Span


def file_urls(log: EventLog, folder: Path, *, on_cluster: bool) -> Mapping[str, Sequence[str]]:
    """Where executors find each type's files. PySpark alone has no S3 client; clusters do."""
    if on_cluster and isinstance(log.filesystem, pyarrow.fs.S3FileSystem):
        return {kind: [f"s3a://{path}" for path in paths] for kind, paths in log.files.items()}
    files = local_files(log, folder)
    return {kind: [f"file://{path}" for path in paths] for kind, paths in files.items()}


def read_events(
    session: SparkSession, kind: str, tables: Sequence[pa.Table], urls: Sequence[str], span: Span
) -> DataFrame:
    """One type's events in the columns of `log_TYPE`. `row_id` holds only once they are kept."""
    names = ["type", *COMMON_FIELDS, *own_fields(kind)]
    held = pa.concat_tables(t.select(names) for t in (EVENT_SCHEMA.empty_table(), *tables))
    held = held.filter(pc.field("type") == kind)
    # A filter leaves empty batches, and Spark silently stops reading at one.
    events = session.createDataFrame(held.combine_chunks() if held else held.schema.empty_table())
    if urls:
        events = events.unionByName(_read_parquet(session, urls, held.schema))
    conditions = [f"type = '{kind}'"]
    if span.opens:
        conditions.append(f"time >= TIMESTAMP_MICROS({micros(span.opens)})")
    if span.closes:
        conditions.append(f"time < TIMESTAMP_MICROS({micros(span.closes)})")
    return events.where(" AND ".join(conditions)).selectExpr(
        "MONOTONICALLY_INCREASING_ID() AS row_id",
        "`user` AS user_id",
        "id",
        "UNIX_MICROS(time) AS time",
        "UNIX_MICROS(COALESCE(received, time)) AS received",
        *(f"`{name}` AS {SQL_NAMES.get(name, name)}" for name in own_fields(kind)),
    )


def _read_parquet(session: SparkSession, urls: Sequence[str], schema: pa.Schema) -> DataFrame:
    patterns = {re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", url) for url in urls}
    reader = session.read.schema(from_arrow_schema(schema))
    # The option keeps folders named `type=click` from becoming columns.
    events = reader.parquet(*sorted(patterns), recursiveFileLookup=True)
    if len(events.inputFiles()) < len(patterns):
        raise InputError(
            "Spark would skip some of the events' files: it reads none that is empty, "
            "or whose name starts with a dot or an underscore"
        )
    return events
