"""`armwise.report`: a report from files or data frames."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from armwise.errors import InputError
from armwise.files.catalogue import read_catalogue
from armwise.files.definitions import read_experiment
from armwise.files.events import stage_events
from armwise.files.events.mapping import MappingSource, mapping_of
from armwise.files.fields import explain
from armwise.files.problems import Problems
from armwise.files.tables import Source
from armwise.files.text import FilePath
from armwise.model.definition import Definition
from armwise.model.events import EVENT_TYPES
from armwise.model.experiment import Experiment
from armwise.queries.choice import choose_engine
from armwise.queries.source import EventLog
from armwise.reporting.build import assess, build_report
from armwise.reporting.given_time import given_time
from armwise.reporting.question import Asked
from armwise.results.report import Report

if TYPE_CHECKING:
    import pandas

Events = Source | Sequence[Source] | EventLog
Names = str | Sequence[str]
ExperimentSource = Definition | FilePath | Mapping[str, Any]


def report(
    experiment: ExperimentSource,
    events: Events,
    as_of: datetime | str | None = None,
    *,
    by: Names = (),
    metrics: Names = (),
    catalogue: Source | None = None,
    mapping: MappingSource = None,
    engine: str = "duckdb",
    spark_master: str | None = None,
) -> Report:
    """An experiment's report at a moment, by default the end of the events.

    `experiment` is a definition, the path of its file or a dict of its fields. `events` is a path,
    a pandas, Polars or Arrow table, or a list of those. `by` names breakdowns, such as "placement",
    and `metrics` what they show. `catalogue` is a table of items. `mapping`, a file or a dict,
    says how to read a table that is not in Armwise's form. `engine` is "duckdb" or "spark". With
    no `spark_master`, Spark is the one that runs in this process, or else a local one.
    """
    asked = Asked(by=_names(by), metrics=_names(metrics))
    defined, moment = experiment_of(experiment), None if as_of is None else moment_of(as_of)
    chosen = choose_engine(engine, spark_master)
    return build_report(
        defined, event_log(events, mapping, catalogue), moment, asked=asked, engine=chosen
    )


def users(
    experiment: ExperimentSource,
    events: Events,
    as_of: datetime | str | None = None,
    *,
    by: Names = (),
    metrics: Names = (),
    catalogue: Source | None = None,
    mapping: MappingSource = None,
) -> "pandas.DataFrame":
    """One row for each person: their arm, entry and segments, and their part in each metric.

    The arguments are those of `report`. `by` adds the columns that those breakdowns rest on.
    """
    asked = Asked(by=_names(by), metrics=_names(metrics), users=True)
    defined, moment = experiment_of(experiment), None if as_of is None else moment_of(as_of)
    table = assess(defined, event_log(events, mapping, catalogue), moment, asked=asked).users
    assert table is not None
    return table.to_pandas()


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given or ()))


def experiment_of(source: ExperimentSource) -> Experiment:
    """The experiment that a definition, a file or a dict gives."""
    if isinstance(source, Experiment):
        return source
    if isinstance(source, Definition):
        return Experiment(**msgspec.structs.asdict(source))
    if isinstance(source, str | os.PathLike):
        return read_experiment(source)
    try:
        return msgspec.convert(source, Experiment)
    except msgspec.ValidationError as error:
        raise InputError(f"the experiment: {explain(error, source, Experiment)}") from None


def event_log(
    events: Events, mapping: MappingSource = None, catalogue: Source | None = None
) -> EventLog:
    """The events as the queries read them. Converted files are kept for as long as the result."""
    items = None if catalogue is None else read_catalogue(catalogue)
    if isinstance(events, EventLog):
        return events if items is None else replace(events, catalogue=items)
    sources: list[Any] = list(events) if isinstance(events, list | tuple) else [events]
    mapped, problems = mapping_of(mapping), Problems()
    if not (sources or mapped.sql):
        raise InputError("`events` is empty: give at least one file or table")
    folder = tempfile.mkdtemp(prefix="armwise-")
    try:
        paths = stage_events(sources, Path(folder), problems, mapped)
    except BaseException:
        shutil.rmtree(folder)
        raise
    log = EventLog(files=dict.fromkeys(EVENT_TYPES, paths), problems=problems, catalogue=items)
    weakref.finalize(log, shutil.rmtree, folder, ignore_errors=True)
    return log


def moment_of(as_of: datetime | str | None, field: str = "as_of") -> datetime:
    """The moment that a time with an offset or a day names; for None, now."""
    return datetime.now(UTC) if as_of is None else given_time(as_of, field, offset_needed=True)
