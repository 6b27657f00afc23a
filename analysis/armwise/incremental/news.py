"""The events of some people: as they are now, and as they were when rows were last stored."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from armwise.incremental.copies import Hashes
from armwise.incremental.event_index import EventIndex
from armwise.incremental.stored_rows import State
from armwise.model.events import EVENT_TYPES
from armwise.queries.arrays import column_from
from armwise.queries.duck import DuckDB
from armwise.queries.engine import Result
from armwise.queries.events import Events
from armwise.queries.run import Run

# With more than this share of all events new, and more than a few, a full pass is as quick.
_MOST_NEW, _FEW = 0.05, 200_000


def is_much(events: int, index: EventIndex) -> bool:
    """Whether so many events concern too many people to make their rows alone."""
    return events > max(_MOST_NEW * index.events, _FEW)


def erased_from(state: State) -> Hashes:
    """The ids that stored rows have been cleared of."""
    return np.array(state.erased, dtype=np.uint64)


class SomePeople(ExitStack):
    """Some ids, with all that are linked to them. Closing it frees their events."""

    def __init__(
        self,
        engine: DuckDB,
        index: EventIndex,
        ids: Sequence[Hashes],
        types: Collection[str] = EVENT_TYPES,
    ) -> None:
        super().__init__()
        self._engine = engine
        self.ids = index.with_linked(np.concatenate(ids))
        self._hashes = self._hold(self.ids)
        self._logs = index.events_of(engine, self.ids, types)
        self.callback(engine.drop, [events.name for events in self._logs.values()])
        self.now = self._events(self._logs)
        self._before: dict[tuple[int, ...], Events] = {}

    def before(self, state: State) -> Events:
        """Those of their events that some stored rows were made from."""
        key = (state.sequence, *state.erased)
        if key not in self._before:
            given = {f"log_{kind}": events for kind, events in self._logs.items()}
            given["fingerprints"] = self._hold(erased_from(state))
            run = Run(self._engine, given, sequence=state.sequence)
            seen = {k: run[f"seen_before_{k}"] if log else log for k, log in self._logs.items()}
            self._before[key] = self._events(seen)
        return self._before[key]

    def among(self, run: Run, entrants: Result) -> Result:
        """The `uid` of each of these people in a table of entrants."""
        return run.using({"former": entrants, "fingerprints": self._hashes})["hashed_people"]

    def _events(self, logs: Mapping[str, Result]) -> Events:
        events = Events(self._engine, lambda: logs)
        self.callback(events.close)
        return events

    def _hold(self, ids: Hashes) -> Result:
        table = self._engine.hold("fingerprints", pa.table({"user_hash": column_from(ids)}))
        self.callback(self._engine.drop, [table.name])
        return table
