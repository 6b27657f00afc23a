"""What a log holds, and who entered: the counts that say which metrics there can be."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from armwise.metrics.metric import Need
from armwise.model.experiment import Pause
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope, micros, moment


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """The events up to the end of the windows, whoever sent them."""

    events: int
    late: int
    last_time: datetime
    last_received: datetime
    met: frozenset[Need]
    # Goals other than a purchase, the commonest first.
    goals: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Entrants:
    """Who entered."""

    users: dict[str, int]
    first: datetime | None
    # When the log first knew of an entrant.
    first_known: datetime | None
    in_two_arms: int
    open_windows: int
    # Those whose window a pause fell in.
    paused: int


@dataclass(frozen=True)
class NamedArm:
    """An experiment and arm that the log's exposures name."""

    experiment: str
    arm: str
    checksum: str | None
    exposures: int


def take_inventory(run: Run, needs: Iterable[Need], most_goals: int) -> Inventory:
    """Count the events, and find which needs they meet."""
    needs = list(dict.fromkeys(needs))
    rows, found = [], set()
    for kind in run.engine.sizes:
        conditions = [sql for need in needs for of, sql in need.any_of if of == kind]
        [row] = run.rows(f"inventory_{kind}", conditions=conditions)
        rows.append(row)
        found |= {(kind, sql) for i, sql in enumerate(conditions) if row[f"meeting_{i}"]}
    return Inventory(
        events=sum(row["events"] for row in rows),
        late=sum(row["late"] for row in rows),
        last_time=moment(max((row["last_time"] for row in rows), default=0)),
        last_received=moment(max((row["last_received"] for row in rows), default=0)),
        met=frozenset(need for need in needs if found.intersection(need.any_of)),
        goals=tuple(row["goal"] for row in run.rows("goals", limit=most_goals)),
    )


def count_entrants(run: Run, scope: ReportScope, pauses: Iterable[Pause]) -> Entrants:
    """Count those who entered."""
    spans = [(micros(p.start), micros(p.end) if p.end else scope.end) for p in pauses]
    rows = run.rows("entry", pauses=[(first, end) for first, end in spans if first < scope.end])

    def by_arm(column: str) -> dict[str, int]:
        return dict.fromkeys(scope.arms, 0) | {scope.arms[row["arm"]]: row[column] for row in rows}

    return Entrants(
        users=by_arm("users"),
        first=moment(min(row["first_entry"] for row in rows)) if rows else None,
        first_known=moment(min(row["first_received"] for row in rows)) if rows else None,
        in_two_arms=sum(by_arm("mixed").values()),
        open_windows=sum(by_arm("open_windows").values()),
        paused=sum(by_arm("paused").values()),
    )


def end_of_log(run: Run, now: datetime) -> datetime | None:
    """Just after the last moment at which an event happened or was received."""
    [last] = run.rows("last_event", until=micros(now))
    known = [at for at in last.values() if at is not None]
    return min(moment(max(known) + 1), now) if known else None
