"""What a log holds, and who entered: the counts that say which metrics there can be."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from armwise.metrics.metric import Need
from armwise.model.events import EVENT_TYPES
from armwise.model.experiment import Pause
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope, micros, moment

# Gives the rows of a step of the stage `totals`.
ReadTotal = Callable[..., list[dict[str, Any]]]
# The conditions of one type of event that fit in a signed integer.
_BITS = 63


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """The events up to the end of the windows, whoever sent them."""

    events: int
    late: int
    types: frozenset[str]
    # The start of the hour that has the last of them.
    last_time: datetime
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


def take_inventory(total: ReadTotal, needs: Iterable[Need], most_goals: int) -> Inventory:
    """Count the events, and find which needs they meet."""
    needs = list(dict.fromkeys(needs))
    conditions = {
        kind: sorted({sql for need in needs for of, sql in need.any_of if of == kind})
        for kind in EVENT_TYPES
    }
    rows, found = _meeting(total, {kind: own[:_BITS] for kind, own in conditions.items()})
    for first in range(_BITS, max(map(len, conditions.values())), _BITS):
        more = {kind: own[first:][:_BITS] for kind, own in conditions.items() if own[first:]}
        found |= _meeting(total, more)[1]
    goals = sorted(total("goals"), key=lambda row: (-row["n"], row["goal"]))
    return Inventory(
        events=sum(row["n"] for row in rows if row["in_test"]),
        late=sum(row["n"] for row in rows if row["in_test"] and row["late"]),
        types=frozenset(row["type"] for row in rows),
        last_time=moment(max((row["hour"] for row in rows), default=0)),
        met=frozenset(need for need in needs if found.intersection(need.any_of)),
        goals=tuple(row["goal"] for row in goals[:most_goals]),
    )


def _meeting(
    total: ReadTotal, conditions: dict[str, list[str]]
) -> tuple[list[dict[str, Any]], set[tuple[str, str]]]:
    """The counts of events, and the conditions that some event meets."""
    rows = total("inventory", conditions=conditions)
    return rows, {
        (kind, sql)
        for kind, met in {(row["type"], row["met"]) for row in rows}
        for bit, sql in enumerate(conditions[kind])
        if met >> bit & 1
    }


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
