"""One experiment's log, opened for questions. This is what the assembly of a report calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any

from armwise.metrics.metric import Metric, Need
from armwise.metrics.needs import SLATES
from armwise.metrics.parts import tallies_of
from armwise.metrics.quantities import DAY
from armwise.model.experiment import Pause
from armwise.model.plan import Plan
from armwise.queries.engine import NOTHING, Engine, Result
from armwise.queries.graph import STEPS
from armwise.queries.inventory import Entrants, Inventory, NamedArm, count_entrants, take_inventory
from armwise.queries.items import ItemTables
from armwise.queries.moments import Choice, Chosen, choose
from armwise.queries.observed import JudgedMetrics, Observed
from armwise.queries.past import Past
from armwise.queries.person_rows import PersonRows, Tables, WantedTallies, entrants_of, tally
from armwise.queries.refunds import RefundLags
from armwise.queries.run import Run
from armwise.queries.scope import ReportScope, micros
from armwise.queries.variety import FOLDS, Panel, variety
from armwise.stats import Moments

_MOST_SHARED_IDS = 5
# What several later steps read.
_PEOPLE = [*(name for name, step in STEPS.items() if step.family == "once"), "members"]


def count(run: Run, step: str, values: Mapping[str, Any]) -> Result:
    """A step of the stage `totals`, over a run's events."""
    run.build(_PEOPLE)
    return run.using(None, **values).keep(step)


class Study(ExitStack):
    """The events, each once, and the people who entered. Leaving it frees its tables.

    All that it knows comes through `per_person`, `total`, `total_of_rows` and `count_items`. So a
    study that has stored their results need read only the events of the people with news.
    """

    # Whether its rows are kept for the next report.
    is_stored = False

    def __init__(
        self,
        engine: Engine,
        scope: ReportScope,
        all_events: Callable[[], Run],
        listed_items: Result = NOTHING,
    ) -> None:
        super().__init__()
        self.scope = scope
        self._all_events = all_events
        run = self.enter_context(Run(engine, {"listed_items": listed_items}, scope=scope))
        self.items = ItemTables(run, self._of_everyone)
        # For the steps that read no event.
        self.run = run.using(self.items.on_demand)

    @cached_property
    def whole(self) -> Run:
        """The graph over all events."""
        return self.enter_context(self._all_events()).using(self.items.on_demand)

    def per_person(self, depends_on: str, make: Callable[[Run], Tables]) -> Tables:
        """The tables that a function makes of all people."""
        return made_of(self.whole, make)

    def total(self, step: str, **values: Any) -> Result:
        """A count over all events."""
        return count(self.whole, step, values)

    def total_of_rows(self, step: str, people: PersonRows, **values: Any) -> Result:
        """A count over people's rows."""
        return self.run.using(people.tables).keep(step, **values)

    def count_items(self, panel: Panel) -> Result:
        """How often a panel was shown each item."""
        return self.total("item_counts", panel=panel, folds=FOLDS)

    def inventory(self, needs: Iterable[Need], most_goals: int) -> Inventory:
        """What the log holds."""
        found = take_inventory(self._read_total, needs, most_goals)
        # Without lists, the items are not worth a pass over the log.
        of_items = self.items.needs_met() if SLATES in found.met else set()
        return replace(found, met=found.met | of_items)

    def entrants(self, pauses: Iterable[Pause] = ()) -> Entrants:
        """Who entered."""
        entered = self.per_person("entrants", entrants_of)
        return count_entrants(self.run.using(entered), self.scope, pauses)

    @cached_property
    def named_arms(self) -> list[NamedArm]:
        """What the log's exposures name, the commonest first."""
        found = (NamedArm(*row.values()) for row in self._read_total("named_arms"))
        return sorted(found, key=lambda one: (-one.exposures, repr(one)))

    def list_names(self) -> list[dict[str, Any]]:
        """How many of the experiment's lists have each `placement` and `model`."""
        return self._read_total("list_names")

    def shared_ids(self) -> dict[str, int]:
        """The ids that claim the most aliases, if they claim too many to be a person."""
        found = sorted((-r["n"], r["user_id"]) for r in self._read_total("aliases_of_shared_ids"))
        return {user: -aliases for aliases, user in found[:_MOST_SHARED_IDS]}

    def unmatched_conversions(self) -> tuple[int, int]:
        """How many conversions were by nobody who entered, and of how many."""
        found = {row["matched"]: row["n"] for row in self._read_total("unmatched_conversions")}
        return found.get(False, 0), sum(found.values())

    def tally(self, metrics: Sequence[Metric], judged: JudgedMetrics) -> "Tallied":
        """Each person's row, for these metrics and the judged ones."""
        samples = [metric.sample for metric in metrics if metric.statistic == "quantile"]
        everything = tallies_of([*metrics, *judged.metrics, *judged.diagnostics])
        wanted = WantedTallies.of(everything, [*judged.timed, *samples])
        return Tallied(self, tally(self.run, wanted, self.per_person), judged)

    def _of_everyone(self, step: str) -> Result:
        if step == "entrants":
            return self.per_person(step, entrants_of)[step]
        return self.total(step)

    def _read_total(self, step: str, **values: Any) -> list[dict[str, Any]]:
        rows = self.run.engine.fetch(f"SELECT * FROM {self.total(step, **values)}")
        return list(rows.to_pylist())


def made_of(run: Run, make: Callable[[Run], Tables]) -> Tables:
    """What a function makes of a run's people, who are found only once."""
    run.build(_PEOPLE)
    return make(run)


class Tallied:
    """The people's rows, and all that is measured on them."""

    def __init__(self, study: Study, rows: PersonRows, judged: JudgedMetrics) -> None:
        self.scope, self.currency = study.scope, rows.currency
        self.study, self._run, self.rows, self._judged = study, study.run, rows, judged
        self.now = self._observed(self.scope)
        # Set by `variety`: the panel's arms, and how often it was shown each item.
        self.panel: tuple[list[int], Result] | None = None

    def choose(
        self, choice: Choice | None = None, metrics: Sequence[Metric] = ()
    ) -> AbstractContextManager[Chosen]:
        """Some users and events, by default all."""
        return choose(self._run, self.scope, self.rows, choice or Choice(), metrics)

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
        catalogue = self.scope.plan.catalogue_size

        def count_items(panel: Panel) -> Result:
            self.panel = sorted(numbered), self.study.count_items(panel)
            return self.panel[1]

        with self.choose() as everyone:
            found = variety(everyone.run, numbered, count_items, catalogue, pooled=pooled)
        return {name: {arms[n]: m for n, m in by_arm.items()} for name, by_arm in found.items()}

    def _observed(self, scope: ReportScope, *, exactly: bool = False) -> Observed:
        present = scope is self.scope
        return Observed(
            self._run,
            scope,
            self._judged,
            lambda: self._past.rows_at(scope) if exactly else self.rows,
            rows_end=self.scope.end,
            refund_wait=self._wait,
            total_of_rows=self.study.total_of_rows
            if present
            else partial(Study.total_of_rows, self.study),
        )

    @cached_property
    def _past(self) -> Past:
        wanted = replace(self._judged.wanted, items=self.rows.wanted.items)
        past = Past(self.study.whole, self.scope, self.rows, wanted)
        self.study.callback(past.close)
        return past

    def _wait(self, day: int) -> timedelta:
        return self._refund_lags.wait(day)

    @cached_property
    def _refund_lags(self) -> RefundLags:
        return RefundLags(self.study.whole)
