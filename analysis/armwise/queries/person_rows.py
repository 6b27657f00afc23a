"""From events to one row of tallies per person, running only the steps that the tallies need."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from armwise.metrics.catalogue import RANKING_MEASURES
from armwise.metrics.quantities import Tally
from armwise.queries.engine import NOTHING, Result, sql_fields
from armwise.queries.graph import ITEM_TABLES, ROWS, STEPS, event_types_behind, steps_before
from armwise.queries.items import digest_of
from armwise.queries.run import Run
from armwise.ranking import LIST_MEASURES, ideal_by_count

# The columns of a person's row that are no tally.
PERSON_COLUMNS = tuple(STEPS["person_rows"].columns.split()[:-1])
# A step that may read any timeline needs a table in place of each that was not made.
NO_TIMELINES = {f"timeline_{rows}": NOTHING for rows in ROWS}

# Kind of rows -> column -> tally.
ByRows = dict[str, dict[str, Tally]]
# Step -> a table whose rows each belong to one entrant, by `uid`.
Tables = Mapping[str, Result]
# Gives the tables that a function makes of all people. The text says all that they depend on but
# the scope, so that they can be stored and made again only for some.
PerPerson = Callable[[str, Callable[[Run], Tables]], Tables]


@cache
def column_of(tally: Tally) -> str:
    """The column that holds a tally. It is the same in every table and every report."""
    return f"tally_{hashlib.sha256(repr(tally).encode()).hexdigest()[:16]}"


def by_rows(tallies: Iterable[Tally]) -> ByRows:
    """Tallies by the rows that they add up, in the graph's order: that holds few tables at once."""
    wanted = sorted(tallies, key=column_of)
    kinds = (name for name in STEPS if any(tally.rows == name for tally in wanted))
    return {rows: {column_of(t): t for t in wanted if t.rows == rows} for rows in kinds}


@dataclass(frozen=True)
class WantedTallies:
    """The tallies to make. Those in `timed` also keep each event's part, with its time."""

    tallies: ByRows
    timed: ByRows
    # The tables of items that they read, once those are made.
    items: Tables = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, tallies: Iterable[Tally], timed: Sequence[Tally] = ()) -> Self:
        """Whatever is timed is tallied too."""
        return cls(by_rows([*tallies, *timed]), by_rows(timed))

    @property
    def event_types(self) -> set[str]:
        """The types of event that can change a person's row."""
        return event_types_behind(["valued_orders", *self.tallies])

    @property
    def columns(self) -> list[list[str]]:
        """Those of the rows, and those of the timelines."""
        return [
            sorted(c for own in one.values() for c in own) for one in (self.tallies, self.timed)
        ]

    @property
    def steps(self) -> list[str]:
        """Each kind of rows is finished with before the next, which frees its tables."""
        return [
            f"{family}_{rows}"
            for rows in self.tallies
            for family in (("timeline", "tallies") if rows in self.timed else ("tallies",))
        ]

    def branch_of(self, run: Run, also: Sequence[str] = ()) -> Run:
        """A run that can make these tallies' rows, and `also` some other steps."""
        unused = [f"tallies_{rows}" for rows in ROWS if rows not in self.tallies]
        unused += [f"timeline_{rows}" for rows in ROWS if rows not in self.timed]
        return run.using({**dict.fromkeys(unused, NOTHING), **self.items}, **self._values(also))

    def _values(self, also: Sequence[str]) -> dict[str, Any]:
        fields = {"clicks": self._fields("clicks", "click")}
        fields["conversions"] = self._fields("conversions", "conversion")
        if (
            "bought" in steps_before([*self.tallies, *also])
            and "lines" not in fields["conversions"]
        ):
            fields["conversions"].append("lines")
        return {
            "tallies": self.tallies,
            "timed": self.timed,
            "fields": fields,
            "of_list": self._of_list(),
            "measures": [LIST_MEASURES[name] for name in RANKING_MEASURES],
            "ideal_by_count": ideal_by_count,
        }

    def _fields(self, rows: str, kind: str) -> list[str]:
        """These rows are kept as a table, so they carry only the fields that a tally names."""
        words = self._words(rows)
        return [name for name in ("user_id", "id", "received", *sql_fields(kind)) if name in words]

    def _of_list(self) -> list[str]:
        """Likewise the fields of an impression that go on to what came of it."""
        words = self._words("clicks", "clicked", "credits", "scores")
        return [name for name in ("placement", "model") if name in words]

    def _words(self, *kinds: str) -> set[str]:
        tallies = (tally for rows in kinds for tally in self.tallies.get(rows, {}).values())
        return set(re.findall(r"\w+", " ".join(f"{t.value} {t.where}" for t in tallies)))


@dataclass(frozen=True)
class PersonRows:
    """All that is known of each entrant, by the name of its step. Moments read nothing else."""

    wanted: WantedTallies
    tables: Tables
    # The main one, and how many the orders have.
    currency: str | None
    currencies: int
    # As `PerPerson` was told.
    depends_on: str


def entrants_of(people: Run) -> Tables:
    """Who entered, under which id."""
    return {"entrants": people["entrants"]}


def tally(run: Run, wanted: WantedTallies, per_person: PerPerson | None = None) -> PersonRows:
    """The rows of all people in a run's events, or of those that `per_person` stands for."""
    per_person = per_person or (lambda _, make: make(run))
    of_items, read = run.using(wanted.items), steps_before(wanted.tallies)
    wanted = replace(wanted, items={step: of_items[step] for step in ITEM_TABLES if step in read})

    def orders(people: Run) -> Tables:
        return {"valued_orders": WantedTallies.of([]).branch_of(people)["valued_orders"]}

    money = dict(per_person("orders", orders))
    money["main_currency"] = run.using(money)["main_currency"]
    currency, currencies = currency_in(run, money["main_currency"])

    def rows(people: Run) -> Tables:
        own = wanted.branch_of(people.using({"main_currency": money["main_currency"]}))
        kept = [*(f"timeline_{rows}" for rows in wanted.timed), "person_rows"]
        own.build(kept, first=wanted.steps)
        return {name: own[name] for name in kept}

    tables = NO_TIMELINES | money | dict(per_person("entrants", entrants_of))
    digests = [digest_of(of_items, step) for step in wanted.items]
    depends_on = f"{wanted.columns} in {currency} with {digests}"
    tables |= dict(per_person(depends_on, rows))
    return PersonRows(wanted, tables, currency, currencies, depends_on)


def currency_in(run: Run, table: Result) -> tuple[str | None, int]:
    """What a result of `main_currency` holds."""
    [row] = run.engine.fetch(f"SELECT * FROM {table}").to_pylist()
    return row["currency"], row["currencies"]


def merge(run: Run, former: PersonRows, fresh: PersonRows, ids: Result) -> PersonRows:
    """The former rows, with the fresh ones for the people of some ids. It has `fresh`'s tallies."""
    wanted, people = fresh.wanted, former.tables["entrants"]
    replaced = run.using({"former": people, "some_ids": ids}).keep("replaced_people")

    def merged(step: str, columns: Iterable[str], *, in_order: bool = False) -> Result:
        given = {"former": former.tables[step], "fresh": fresh.tables[step]}
        both = run.using(given | {"replaced_people": replaced})
        make = both.keep if in_order else both.name
        return make("merged", columns=list(columns), sorted=in_order)

    tallies = [column for own in wanted.tallies.values() for column in own]
    tables = {
        "person_rows": merged("person_rows", [*PERSON_COLUMNS, *tallies], in_order=True),
        "valued_orders": merged("valued_orders", STEPS["valued_orders"].columns.split()),
    }
    for rows, own in wanted.timed.items():
        step = f"timeline_{rows}"
        tables[step] = merged(step, ["uid", "time", "known_at_entry", *own])
    return replace(fresh, tables={**fresh.tables, **tables})
