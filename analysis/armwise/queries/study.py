"""One experiment's log, opened for questions. This is what the assembly of a report calls."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from armwise.metrics.metric import Metric, Need
from armwise.metrics.parts import tallies_of
from armwise.metrics.quantities import DAY, sql_text
from armwise.model.events import EVENT_TYPES
from armwise.model.experiment import Pause
from armwise.model.plan import Plan
from armwise.queries.engine import Engine
from armwise.queries.inventory import Entrants, Inventory, NamedArm, count_entrants, take_inventory
from armwise.queries.moments import Choice, Chosen, Groups, choose
from armwise.queries.observed import Judged, Observed
from armwise.queries.past import Past
from armwise.queries.person_rows import PersonRows, Wanted, tally
from armwise.queries.refunds import RefundLags
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope, micros
from armwise.queries.variety import variety
from armwise.stats import Moments


class Study:
    """The events, each once, and the people who entered."""

    def __init__(self, engine: Engine, scope: ReportScope) -> None:
        self.scope = scope
        self.run = Run.of_log(engine, scope=scope)
        self.run.build([*(f"once_{kind}" for kind in EVENT_TYPES), "members"])

    def inventory(self, needs: Iterable[Need], most_goals: int) -> Inventory:
        """What the log holds."""
        return take_inventory(self.run, needs, most_goals)

    def entrants(self, pauses: Iterable[Pause] = ()) -> Entrants:
        """Who entered."""
        return count_entrants(self.run, self.scope, pauses)

    def named_arms(self) -> list[NamedArm]:
        """What the log's exposures name: this experiment first, then the commonest."""
        return [NamedArm(**row) for row in self.run.rows("named_arms")]

    def shared_ids(self) -> dict[str, int]:
        """The ids that claim the most aliases, if they claim too many to be a person."""
        rows = self.run.rows("largest_shared_ids") if self.run["claims"] else []
        return {row["user_id"]: row["aliases"] for row in rows}

    def unmatched_conversions(self) -> tuple[int, int]:
        """How many conversions were by nobody who entered, and of how many."""
        [row] = self.run.rows("unmatched_conversions")
        return row["unmatched"], row["conversions"]

    def tally(self, metrics: Sequence[Metric], judged: Judged) -> "Tallied":
        """Each person's row, for these metrics and the judged ones."""
        samples = [metric.sample for metric in metrics if metric.statistic == "p95"]
        everything = tallies_of([*metrics, *judged.metrics, *judged.diagnostics])
        wanted = Wanted.of(everything, [*judged.timed, *samples])
        return Tallied(self.run, self.scope, tally(wanted.branch_of(self.run), wanted), judged)


class Tallied:
    """The people's rows, and all that is measured on them."""

    def __init__(self, run: Run, scope: ReportScope, rows: PersonRows, judged: Judged) -> None:
        self.scope, self.currency = scope, rows.currency
        self._run, self._rows, self._judged = run, rows, judged
        self._past = Past(run, scope, rows, judged.wanted)
        self.now = self._observed(scope)

    def choose(
        self, choice: Choice | None = None, metrics: Sequence[Metric] = ()
    ) -> AbstractContextManager[Chosen]:
        """Some users and events, by default all."""
        return choose(self._run, self.scope, self._rows, choice or Choice(), metrics)

    def known_at(self, at: datetime, plan: Plan) -> Observed:
        """What was known at an earlier moment, under the plan of that time.

        Only a look, at a midnight, must be blind to the events that were received after it.
        """
        then = replace(self.scope, as_of=micros(at), plan=plan)
        return self._observed(then, exactly=then.as_of % DAY == 0)

    def variety(self, slates: Mapping[str, int], *, pooled: bool) -> dict[str, dict[str, Moments]]:
        """Coverage and Gini, given each arm's slates. Pooled, they stand under the first arm."""
        arms = self.scope.arms
        numbered = {arms.index(arm): count for arm, count in slates.items()}
        with self.choose() as everyone:
            found = variety(everyone.run, numbered, self.scope.plan.catalogue_size, pooled=pooled)
        return {name: {arms[n]: m for n, m in by_arm.items()} for name, by_arm in found.items()}

    def _observed(self, scope: ReportScope, *, exactly: bool = False) -> Observed:
        rows = partial(self._past.rows_at, scope) if exactly else lambda: self._rows
        return Observed(
            self._run, scope, self._judged, rows, rows_end=self.scope.end, refund_wait=self._wait
        )

    def _wait(self, day: int) -> timedelta:
        return self._refund_lags.wait(day)

    @cached_property
    def _refund_lags(self) -> RefundLags:
        return RefundLags(self._run)


def segment_groups(users: Chosen, number: int, most: int) -> Groups:
    """A group for each common value of the plan's nth segment, "(other)" and "(none)"."""
    column = f"segment_{number}"
    rows = users.run.rows("commonest", column=column, limit=most)
    common = ", ".join(sql_text(row["value"]) for row in rows) or "NULL"
    key = f"CASE WHEN {column} IS NULL THEN '(none)' WHEN {column} IN ({common}) THEN {column}"
    return Groups(f"{key} ELSE '(other)' END")
