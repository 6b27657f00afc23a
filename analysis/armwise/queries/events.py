"""A log that is open on an engine. What no experiment changes is worked out once for all."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from typing import Self

import pyarrow as pa

from armwise.model.plan import Plan
from armwise.queries.duck import open_duckdb
from armwise.queries.engine import NOTHING, Engine, OpenEngine, Result
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope, micros, moment
from armwise.queries.source import EventLog, Limits, Span
from armwise.queries.study import Study

Spans = Mapping[str, Span]


@contextmanager
def open_events(
    log: EventLog,
    spans: Spans | None = None,
    *,
    limits: Limits | None = None,
    engine: OpenEngine = open_duckdb,
) -> Iterator["Events"]:
    """A log, of which an engine need read only the days that `spans` names."""
    with engine(limits or Limits()) as opened:
        yield Events.of(opened, log, spans)


class Events:
    """`load` gives each type's events, and is called when they are first needed."""

    def __init__(
        self,
        engine: Engine,
        load: Callable[[], Mapping[str, Result]],
        catalogue: pa.Table | None = None,
    ) -> None:
        self.engine = engine
        self._load, self._catalogue = load, catalogue
        self._shared: dict[int, Run] = {}

    @classmethod
    def of(cls, engine: Engine, log: EventLog, spans: Spans | None = None) -> Self:
        """The events of a log."""
        return cls(engine, partial(engine.load, log, spans or {}), log.catalogue)

    @cached_property
    def _logs(self) -> dict[str, Result]:
        return {f"log_{kind}": events for kind, events in self._load().items()}

    @cached_property
    def _listed_items(self) -> Result:
        return self.engine.hold("listed_items", self._catalogue) if self._catalogue else NOTHING

    def run(self, scope: ReportScope, spans: Spans | None = None) -> Run:
        """The graph for one experiment, over the days that `spans` names."""
        if scope.as_of not in self._shared:
            everyone = ReportScope(plan=Plan(), as_of=scope.as_of)
            self._shared[scope.as_of] = Run(self.engine, self._logs, scope=everyone, spans={})
        shared = self._shared[scope.as_of]
        given = self._logs | {"listed_items": self._listed_items}
        return Run(self.engine, given, shared, scope=scope, spans=spans or {})

    @contextmanager
    def study(self, scope: ReportScope, spans: Spans | None = None) -> Iterator[Study]:
        """One experiment's study. Its tables are freed afterwards."""
        with (
            self.engine.explaining_failures(),
            Study(self.engine, scope, partial(self.run, scope, spans), self._listed_items) as study,
        ):
            yield study

    def end(self, now: datetime) -> datetime | None:
        """Just after the last moment at which an event happened or was received."""
        [last] = Run(self.engine, self._logs).rows("last_event", until=micros(now))
        known = [at for at in last.values() if at is not None]
        return min(moment(max(known) + 1), now) if known else None

    def close(self) -> None:
        """Free what was worked out for all."""
        for run in self._shared.values():
            run.close()
