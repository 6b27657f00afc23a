"""A past log for uses other than a report: planning, export and backtests."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from armwise.errors import InputError
from armwise.metrics.parts import tallies_of
from armwise.model.columns import EVENT_SCHEMA
from armwise.model.events import EVENT_TYPES
from armwise.model.experiment import Experiment
from armwise.model.plan import Plan
from armwise.queries.duck import open_duckdb
from armwise.queries.engine import SQL_NAMES
from armwise.queries.events import Events, open_events
from armwise.queries.moments import Choice, choose
from armwise.queries.person_rows import WantedTallies, tally
from armwise.queries.scope import FOREVER, ReportScope, micros
from armwise.queries.source import EventLog, Limits, spans_needed


def per_user(
    log: EventLog,
    plan: Plan,
    metrics: Sequence[str],
    *,
    as_of: datetime | None = None,
    experiment: str | None = None,
    limits: Limits | None = None,
) -> dict[str, pa.Table]:
    """For each metric, each mature user's `entered`, `numerator`, `denominator` and `covariate`.

    A user enters at their first exposure to `experiment`, or with None at their first event. The
    numerator is null for one who does not count. `as_of` is by default the log's last event.
    """
    chosen = [plan.metric(name) for name in metrics]
    for metric in chosen:
        if metric.statistic != "ratio":
            raise InputError(f"{metric.name} has no value per user: plan on another metric")
    with open_events(log, limits=limits) as events:
        now = datetime.now(UTC)
        end = micros(as_of or events.end(now) or now)
        scope = ReportScope(plan=plan, as_of=end, key=experiment)
        run = events.run(scope)
        if experiment is None:
            run = run.branch({"entry_exposures": run["any_events"]})
        else:
            named = {
                row["arm"] for row in run.rows("named_arms") if row["experiment"] == experiment
            }
            arms = tuple(sorted(named)) or scope.arms
            scope = replace(scope, arms=arms, control=arms[0])
            run = run.branch(scope=scope)
        run.build(["members"])
        rows = tally(run, WantedTallies.of(tallies_of(chosen)))
        mature = Choice(users=f"entered <= {end - max(map(scope.period, chosen))}")
        with choose(run, scope, rows, mature) as users:
            return {metric.name: _with_instants(users.values(metric)) for metric in chosen}


def explored_slates(
    log: EventLog, experiment: Experiment, as_of: datetime | None = None
) -> pa.Table:
    """The slates that ctr counts and that were drawn at random, with the items `clicked` in each.

    The other columns are `user`, `arm`, `request`, `time`, `items`, `candidates`, `propensities`.
    """
    scope = ReportScope.of(experiment, as_of or datetime.now(UTC))
    with open_events(log) as events:
        run = events.run(scope, spans_needed(experiment, None))
        run = WantedTallies.of([]).branch_of(run, also=["explored"])
        return _with_instants(run.fetch("explored"), "time").rename_columns({"user_id": "user"})


def item_categories(log: EventLog) -> pa.Table:
    """Each `item` that has a `category`, in the catalogue or else in the log."""
    with open_events(log) as events:
        facts = events.run(ReportScope(plan=Plan(), as_of=FOREVER))["item_facts"]
        return events.engine.fetch(f"SELECT item, category FROM {facts} WHERE category IS NOT NULL")


def _with_instants(table: pa.Table, column: str = "entered") -> pa.Table:
    instants = table[column].cast(EVENT_SCHEMA.field("time").type)
    return table.set_column(table.column_names.index(column), column, instants)


def clean_events(
    log: EventLog,
    *,
    types: Sequence[str] | None = None,
    join_identities: bool = True,
    limits: Limits | None = None,
) -> Iterator[pa.RecordBatch]:
    """Each event once, type by type and in order of time, as batches of EVENT_SCHEMA."""
    with open_duckdb(limits or Limits()) as engine:
        run = Events.of(engine, log).run(ReportScope(plan=Plan(), as_of=FOREVER))
        for kind in EVENT_TYPES if types is None else types:
            sql = run.sql(f"in_order_{kind}", joined=join_identities and kind != "identify")
            for batch in engine.stream(sql):
                yield _as_events(kind, batch)


def _as_events(kind: str, batch: pa.RecordBatch) -> pa.RecordBatch:
    found = dict(zip(batch.column_names, batch.columns, strict=True))
    found["type"] = pa.repeat(kind, len(batch))
    columns = [
        found.get(SQL_NAMES.get(field.name, field.name), pa.nulls(len(batch))).cast(field.type)
        for field in EVENT_SCHEMA
    ]
    return pa.RecordBatch.from_arrays(columns, schema=EVENT_SCHEMA)
