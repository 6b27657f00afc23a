"""Runs the steps on Spark. Every table is kept on the executors, so no plan grows past one step."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import pyarrow as pa
from py4j.java_gateway import JavaObject
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession

from armwise.errors import InputError
from armwise.model.events import EVENT_TYPES
from armwise.queries.engine import Engine, Result, new_name
from armwise.queries.fetching import require_files
from armwise.queries.source import EventLog, Limits, Span
from armwise.queries.spark.event_frames import file_urls, read_events
from armwise.queries.spark.session import SPARK_ERRORS, cause_of, is_local, own_session
from armwise.queries.spark.translation import to_spark


@contextmanager
def open_spark(limits: Limits, *, master: str | None = None) -> Iterator[Engine]:
    """An engine with no events yet. Spark's own settings size its memory."""
    with (
        _explaining_failures([]),
        own_session(master) as session,
        tempfile.TemporaryDirectory(prefix="armwise-", dir=limits.temp_dir) as folder,
        closing(_Spark(session, Path(folder))) as engine,
        engine.explaining_failures(),
    ):
        yield engine


@contextmanager
def _explaining_failures(logs: Iterable[EventLog]) -> Iterator[None]:
    try:
        yield
    except SPARK_ERRORS as error:
        for log in logs:
            require_files(log)
        raise InputError(f"Spark could not make the report: {cause_of(error)}") from error


class _Spark:
    """Sums add their rows in any order here, so `in_order` is met only to rounding."""

    dialect = "spark"

    def __init__(self, session: SparkSession, folder: Path) -> None:
        self._session, self._folder = session, folder
        self._tables: dict[str, DataFrame] = {}
        self._logs: list[EventLog] = []

    def explaining_failures(self) -> AbstractContextManager[None]:
        return _explaining_failures(self._logs)

    def load(self, log: EventLog, spans: Mapping[str, Span]) -> dict[str, Result]:
        self._logs.append(log)
        on_cluster = not is_local(self._session.sparkContext.master)
        urls = file_urls(log, Path(tempfile.mkdtemp(dir=self._folder)), on_cluster=on_cluster)
        loaded = {}
        for kind in EVENT_TYPES:
            name, span = new_name(f"log_{kind}"), spans.get(kind, Span())
            events = read_events(self._session, kind, log.tables, urls.get(kind, ()), span)
            loaded[kind] = Result(name, self._keep(name, events))
        return loaded

    def hold(self, name: str, rows: pa.Table) -> Result:
        name = new_name(name)
        return Result(name, self._keep(name, self._session.createDataFrame(rows.combine_chunks())))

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
