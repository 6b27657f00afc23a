"""A study that starts from stored rows, and stores what it has made."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from armwise.incremental.copies import Hashes
from armwise.incremental.news import SomePeople
from armwise.incremental.stored_rows import Signed, State, StoredRows, Total, key_of, summed
from armwise.queries.arrays import array_of
from armwise.queries.duck import DuckDB
from armwise.queries.engine import NOTHING, Result
from armwise.queries.person_rows import NO_TIMELINES, PersonRows, Tables, entrants_of
from armwise.queries.run import Run
from armwise.queries.study import Study, count, made_of
from armwise.queries.variety import FOLDS, Panel

ENTRANTS = key_of("entrants")
_ITEMS = key_of("item_counts")
# The events that decide which of a person's slates are in a panel.
_PANEL_TYPES = ("exposure", "identify", "impression")


class Replacement:
    """Some people's part in stored rows, which is to be taken out."""

    def __init__(self, study: Study, stored: StoredRows, people: SomePeople) -> None:
        assert stored.state
        self._study, self._stored, self._state = study, stored, stored.state
        self.people = people
        self.replaced = people.among(study.run, stored.per_person(ENTRANTS)["entrants"])

    @cached_property
    def _before(self) -> Run:
        state = self._state
        return self._study.enter_context(self.people.before(state).run(state.scope, state.spans))

    def part_in(self, total: Total) -> Result:
        """What they had added to a stored total."""
        if total.of_rows is None:
            return count(self._before, total.step, total.values)
        stored = self._stored.per_person(total.of_rows).items()
        rows = {step: self._with(table).name("rows_of_replaced") for step, table in stored}
        return total_of(self._study.run, rows, total)

    def merged(self, former: Result, fresh: Result, *, in_order: bool = False) -> Result:
        """Stored rows with theirs exchanged for fresh ones."""
        run = self._with(former).using({"fresh": fresh})
        return (run.keep if in_order else run.name)("merged", columns=["*"], sorted=in_order)

    def _with(self, former: Result) -> Run:
        return self._study.run.using({"former": former, "replaced_people": self.replaced})


def total_of(run: Run, rows: Tables, total: Total) -> Result:
    """A total of some people's rows."""
    return run.using(NO_TIMELINES | dict(rows)).keep(total.step, **total.values)


class IncrementalStudy(Study):
    """Whatever is stored is brought up to date for the people with news. The rest is made whole.

    `fetch` gives the events of some ids. With no `news`, nothing that is stored can be used.
    """

    is_stored = True

    def __init__(
        self,
        engine: DuckDB,
        target: State,
        all_events: Callable[[], Run],
        stored: StoredRows,
        news: SomePeople | None,
        fetch: Callable[[Sequence[Hashes], Collection[str]], SomePeople],
        listed_items: Result,
    ) -> None:
        super().__init__(engine, target.scope, all_events, listed_items)
        self._target, self._stored, self._fetch = target, stored, fetch
        self._reading = self.enter_context(ExitStack())
        self._reading.enter_context(stored.opened())
        self._news = news and Replacement(self, stored, news)
        self._per_person: dict[str, list[str]] = {}
        self._totals: dict[str, Total] = {}
        # By their names in the file: every table as it is now, and the rows that are new in it.
        self._tables: dict[str, Result] = {}
        self._added: dict[str, Result] = {}

    @cached_property
    def _now(self) -> Run:
        assert self._news
        run = self.enter_context(self._news.people.now.run(self.scope, self._target.spans))
        return run.using(self.items.on_demand)

    def per_person(self, depends_on: str, make: Callable[[Run], Tables]) -> Tables:
        key, fresh = key_of(depends_on), dict[str, Result]()
        if key in self._per_person:
            return {step: self._tables[f"{key}_{step}"] for step in self._per_person[key]}
        if self._news and (former := self._stored.per_person(key)):
            fresh = dict(made_of(self._now, make))
            tables: Tables = {
                step: self._news.merged(former[step], rows, in_order=step == "person_rows")
                for step, rows in fresh.items()
            }
        else:
            tables = super().per_person(depends_on, make)
        self._per_person[key] = list(tables)
        self._tables |= {f"{key}_{step}": rows for step, rows in tables.items()}
        self._added |= {f"{key}_{step}": rows for step, rows in fresh.items()}
        return tables

    def total(self, step: str, **values: Any) -> Result:
        key, total = key_of(f"{step} {values}"), Total(step, values)
        if not self._is_stored(key):
            return self._note(key, total, super().total(step, **values))
        return self._update(key, total, [(1, count(self._now, step, values))])

    def total_of_rows(self, step: str, people: PersonRows, **values: Any) -> Result:
        of_rows = key_of(people.depends_on)
        key, total = key_of(f"{step} {values} {of_rows}"), Total(step, values, of_rows)
        if not self._is_stored(key):
            return self._note(key, total, super().total_of_rows(step, people, **values))
        fresh = {name: self._added[f"{of_rows}_{name}"] for name in self._per_person[of_rows]}
        return self._update(key, total, [(1, total_of(self.run, fresh, total))])

    def count_items(self, panel: Panel) -> Result:
        """The news goes into the panel as it was. Then the panel's ends are moved."""
        total = Total("item_counts", {"panel": panel, "folds": FOLDS})
        if not self._is_stored(_ITEMS):
            return self._note(_ITEMS, total, count(self.whole, total.step, total.values))
        assert self._stored.state
        former = self._stored.state.totals[_ITEMS].values
        parts = [(1, count(self._now, total.step, former))]
        if moves := _moves(former["panel"], panel):
            rows = self.per_person("entrants", entrants_of)
            ids = self.run.using(rows).fetch("panel_movers", moves=moves)["user_hash"]
            movers = self.enter_context(self._fetch([array_of(ids)], _PANEL_TYPES))
            run = self.enter_context(movers.now.run(self.scope, self._target.spans))
            parts += [
                (1, count(run, total.step, total.values)),
                (-1, count(run, total.step, former)),
            ]
        return self._update(_ITEMS, total, parts)

    def store(self) -> None:
        """Keep what was asked for. Nothing can be asked afterwards."""
        self._reading.close()
        state = replace(self._target, per_person=self._per_person, totals=self._totals)
        old = self._stored.state
        same_tables = (
            old is not None
            and self._added.keys() == self._tables.keys()
            and (old.per_person.keys(), old.totals.keys())
            == (state.per_person.keys(), state.totals.keys())
        )
        # Deleted rows stay in the file until it is written whole.
        if self._news and old and same_tables and old.added <= old.rows:
            self._stored.patch(state, self._news.replaced, self._added)
        else:
            self._stored.write(state, self._tables)

    def _is_stored(self, key: str) -> bool:
        return bool(self._news and self._stored.state and key in self._stored.state.totals)

    def _update(self, key: str, total: Total, parts: Signed) -> Result:
        assert self._news
        assert self._stored.state
        former = self._news.part_in(self._stored.state.totals[key])
        self._added[key] = change = summed(self.run, [*parts, (-1, former)])
        return self._note(key, total, summed(self.run, [(1, self._stored.total(key)), (1, change)]))

    def _note(self, key: str, total: Total, rows: Result) -> Result:
        self._totals[key], self._tables[key] = total, rows
        return rows


def _moves(before: Panel, after: Panel) -> list[tuple[int, int, int]]:
    """For each arm whose panel ends elsewhere, the range of `uid` from one end to the other."""
    ends: list[Mapping[int, tuple[int, int]]] = [
        {arm: (last, taken) for arm, last, taken in panel} for panel in (before, after)
    ]
    moves = []
    for arm in sorted(ends[0].keys() | ends[1].keys()):
        first, last = sorted(end.get(arm, (0, 0)) for end in ends)
        if first != last:
            moves.append((arm, first[0], last[0]))
    return moves


def erase(engine: DuckDB, stored: StoredRows, people: SomePeople) -> None:
    """Write stored rows anew without some people. `people` must still have their events."""
    state = stored.state
    assert state
    with Study(engine, state.scope, lambda: Run(engine, {})) as study:
        with stored.opened():
            part = Replacement(study, stored, people)
            tables = {
                key: summed(study.run, [(1, stored.total(key)), (-1, part.part_in(total))])
                for key, total in state.totals.items()
            }
            for key in state.per_person:
                for step, rows in stored.per_person(key).items():
                    tables[f"{key}_{step}"] = part.merged(rows, NOTHING)
        erased = sorted({*state.erased, *people.ids.tolist()})
        stored.write(replace(state, erased=erased), tables)
