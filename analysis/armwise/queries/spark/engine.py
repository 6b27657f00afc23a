"""Runs the steps on Spark. Every table is kept on the executors, so no plan grows past one step."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import pyarrow as pa
from py4j.java_gateway import JavaObject
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from armwise.errors import InputError
from armwise.model.events import EVENT_TYPES
from armwise.queries.engine import Engine
from armwise.queries.fetching import require_files
from armwise.queries.source import EventLog, Limits, Span
from armwise.queries.spark.reading import file_urls, read_events
from armwise.queries.spark.session import SPARK_ERRORS, cause_of, is_local, own_session
from armwise.queries.spark.translation import to_spark


@contextmanager
def open_spark(
    log: EventLog, spans: Mapping[str, Span], limits: Limits, *, master: str | None = None
) -> Iterator[Engine]:
    """An engine over the days of the log that `spans` names. Spark's settings size its memory."""
    try:
        with own_session(master) as session, closing(_Spark(session)) as engine:
            on_cluster = not is_local(session.sparkContext.master)
            with tempfile.TemporaryDirectory(prefix="armwise-", dir=limits.temp_dir) as folder:
                urls = file_urls(log, Path(folder), on_cluster=on_cluster)
                for kind in EVENT_TYPES:
                    span = spans.get(kind, Span())
                    engine.load(
                        kind, read_events(session, kind, log.tables, urls.get(kind, ()), span)
                    )
            yield engine
    except SPARK_ERRORS as error:
        require_files(log)
        raise InputError(f"Spark could not make the report: {cause_of(error)}") from error


class _Spark:
    """Sums add their rows in any order here, so `in_order` is met only to rounding."""

    dialect = "spark"

    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._tables: dict[str, DataFrame] = {}
        self.sizes: dict[str, int] = {}

    def load(self, kind: str, events: DataFrame) -> None:
        if rows := self._keep(f"log_{kind}", events):
            self.sizes[kind] = rows

    def _keep(self, name: str, rows: DataFrame) -> int:
        kept = rows.localCheckpoint(eager=False, storageLevel=StorageLevel.MEMORY_AND_DISK)
        count = int(_blocks(kept).count())
        self._tables[name] = kept
        kept.createOrReplaceTempView(name)
        return count

    def table(self, name: str, sql: str) -> int:
        return self._keep(name, self._session.sql(to_spark(sql, ordered=False)))

    def view(self, name: str, sql: str) -> None:
        self._session.sql(f"CREATE TEMPORARY VIEW {name} AS {to_spark(sql)}")

    def drop(self, names: Iterable[str]) -> None:
        for name in names:
            _blocks(self._tables.pop(name)).unpersist(False)

    def fetch(self, sql: str, *, in_order: bool = False) -> pa.Table:
        return self._session.sql(to_spark(sql)).toArrow()

    def close(self) -> None:
        self.drop(list(self._tables))


def _blocks(kept: DataFrame) -> JavaObject:
    """The RDD behind a checkpoint. A DataFrame frees it only at a garbage collection."""
    return kept._jdf.logicalPlan().rdd()
