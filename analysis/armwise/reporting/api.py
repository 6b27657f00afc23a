"""`armwise.report`: a report from files or data frames."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from armwise.errors import InputError
from armwise.files.definitions import read_experiment
from armwise.files.events import stage_events
from armwise.files.fields import explain
from armwise.files.tables import Source
from armwise.files.text import FilePath
from armwise.model.definition import Definition
from armwise.model.events import EVENT_TYPES
from armwise.model.experiment import Experiment
from armwise.model.values import clean_instant
from armwise.queries.choice import choose_engine
from armwise.queries.source import EventLog
from armwise.reporting.build import build_report
from armwise.results.report import Report

Events = Source | Sequence[Source] | EventLog
ExperimentSource = Definition | FilePath | Mapping[str, Any]


def report(
    experiment: ExperimentSource,
    events: Events,
    as_of: datetime | str | None = None,
    *,
    engine: str = "duckdb",
    spark_master: str | None = None,
) -> Report:
    """An experiment's report at a moment, by default the end of the events.

    `experiment` is a definition, the path of its file or a dict of its fields. `events` is a path,
    a pandas, Polars or Arrow table, or a list of those. `engine` is "duckdb" or "spark". With no
    `spark_master`, Spark is the one that runs in this process, or else a local one.
    """
    defined, moment = experiment_of(experiment), None if as_of is None else moment_of(as_of)
    chosen = choose_engine(engine, spark_master)
    return build_report(defined, event_log(events), moment, engine=chosen)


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


def event_log(events: Events) -> EventLog:
    """The events as the queries read them. Converted files are kept for as long as the result."""
    if isinstance(events, EventLog):
        return events
    sources: list[Any] = list(events) if isinstance(events, list | tuple) else [events]
    if not sources:
        raise InputError("`events` is empty: give at least one file or table")
    folder = tempfile.mkdtemp(prefix="armwise-")
    try:
        staged = stage_events(sources, Path(folder))
    except BaseException:
        shutil.rmtree(folder)
        raise
    log = EventLog(files=dict.fromkeys(EVENT_TYPES, staged.paths), problems=staged.problems)
    weakref.finalize(log, shutil.rmtree, folder, ignore_errors=True)
    return log


def moment_of(as_of: datetime | str | None, field: str = "as_of") -> datetime:
    """The moment that a time with an offset or a day names; for None, now."""
    if as_of is None:
        return datetime.now(UTC)
    if isinstance(as_of, datetime):
        return clean_instant(as_of, field)
    try:
        parsed = datetime.fromisoformat(as_of)
    except (TypeError, ValueError):
        raise InputError(f"`{field}` is {as_of!r}: write it as 2026-03-02T09:00:00Z") from None
    is_a_day = len(as_of) <= len("2026-03-02")
    return clean_instant(parsed.replace(tzinfo=UTC) if is_a_day else parsed, field)
