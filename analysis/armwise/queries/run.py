"""Runs steps of the graph on an engine. Every result gets a name of its own."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Self

import jinja2
import pyarrow as pa

from armwise.metrics.quantities import DAY, sql_field, sql_text
from armwise.queries.engine import NOTHING, Engine, Result, new_name, sql_fields
from armwise.queries.graph import STEPS, Step, steps_before
from armwise.queries.scope import micros
from armwise.queries.source import CLOCK_SKEW, HISTORY, REFUND_HISTORY
from armwise.ranking import traits
from armwise.verdict import SETTLING

# Past this many users, the traits of lists that are not judged are measured on a sample of them.
MOST_SAMPLED = 50_000

# Tables by name. A function stands for a step, and is called only if that is read.
Given = Mapping[str, Result | Callable[[], Result]]


class Run:
    """The graph's results for one set of given tables and values. Closing it frees its tables."""

    def __init__(
        self,
        engine: Engine,
        given: Given,
        shared: "Run | None" = None,
        **values: Any,
    ) -> None:
        """`shared` makes the steps that are the same for every experiment."""
        self.engine = engine
        self._results = {name: one for name, one in given.items() if not callable(one)}
        self._on_demand = {name: one for name, one in given.items() if callable(one)}
        self._shared = shared
        self._values = values
        self._own_tables: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # After a failure the engine may be gone, and it is that failure which counts.
        with suppress(Exception) if error else nullcontext():
            self.close()

    def close(self) -> None:
        """Free its tables."""
        self._drop(list(self._own_tables))

    def branch(self, given: Given | None = None, **values: Any) -> "Run":
        """A new run that starts from all that this one has so far. It must be closed itself."""
        results = {**self._on_demand, **self._results, **(given or {})}
        return Run(self.engine, results, self._shared, **self._values | values)

    def using(self, given: Given | None = None, **values: Any) -> "Run":
        """This run with more given tables and values. What that makes is freed with this one."""
        branch = self.branch(given, **values)
        branch._own_tables = self._own_tables
        return branch

    def __getitem__(self, name: str) -> Result:
        self.build([name])
        return self._results[name]

    def build(self, targets: Collection[str], first: Iterable[str] = ()) -> None:
        """Make these steps, by way of some `first`. A table goes once nothing will read it."""
        order = steps_before([*first, *targets], without=self._is_at_hand)
        for done, name in enumerate(order, start=1):
            self._results[name] = self._make(STEPS[name])
            self._free(order[:done], self._read_by([*order[done:], *targets]) | {*targets})

    def sql(self, name: str, **values: Any) -> str:
        """A step's SQL, with its inputs made."""
        self.build(STEPS[name].inputs.split())
        return self._render(STEPS[name], **values)

    def fetch(self, name: str, *, in_order: bool = False, **values: Any) -> pa.Table:
        """Run a query. `in_order` makes its sums come out the same every time."""
        return self.engine.fetch(self.sql(name, **values), in_order=in_order)

    def rows(self, name: str, *, in_order: bool = False, **values: Any) -> list[dict[str, Any]]:
        """The same as a list."""
        return list(self.fetch(name, in_order=in_order, **values).to_pylist())

    def keep(self, name: str, **values: Any) -> Result:
        """A step's rows as a new table, whatever its form."""
        return self._table(name, self.sql(name, **values))

    def name(self, name: str, **values: Any) -> Result:
        """A step's rows as a new view, whatever its form."""
        return self._view(name, self.sql(name, **values))

    def _is_at_hand(self, name: str) -> bool:
        if name not in self._results and name in self._on_demand:
            self._results[name] = self._on_demand[name]()
        if name not in self._results and self._shared and STEPS[name].shared:
            self._results[name] = self._shared[name]
        return name in self._results

    def _make(self, step: Step) -> Result:
        if step.only_with and not self._results[step.only_with]:
            return NOTHING
        if step.form == "walk":
            return self._follow_aliases(step)
        return (self._table if step.form == "table" else self._view)(step.name, self._render(step))

    def _follow_aliases(self, step: Step) -> Result:
        """A cookie may be claimed by an e-mail address, and that by an account.

        Doubling the length of every pointer at once (Wyllie, 1979) follows a chain of n ids in
        log n rounds.
        """

        def again(file: str, links: Result, **values: Any) -> str:
            return self._template(f"people/{file}").render(links=links, **values)

        def chained(links: Result) -> int:
            return int(self.engine.fetch(again("chained", links))["chained"][0].as_py())

        claims = self._results[step.inputs]
        links = self._table(step.name, again("start_of_walk", claims))
        longest = chained(links) if links else 0
        # Whatever is still chained after these rounds is going round in a circle.
        for circles in [False] * longest.bit_length() + [True] * bool(longest):
            shorter, links = links, self._table(step.name, again("walk", links, circles=circles))
            self._drop([shorter.name])
            if not circles and not chained(links):
                break
        return links

    def _table(self, step: str, sql: str) -> Result:
        name = new_name(step)
        rows = self.engine.table(name, sql)
        self._own_tables.add(name)
        return Result(name, rows)

    def _view(self, step: str, sql: str) -> Result:
        name = new_name(step)
        self.engine.view(name, sql)
        return Result(name)

    def _render(self, step: Step, **values: Any) -> str:
        inputs = {name: self._results[name] for name in step.inputs.split()}
        # A family's file names its inputs without their member.
        short = {name.removesuffix(f"_{step.member}"): one for name, one in inputs.items()}
        template = self._template(f"{step.stage}/{step.file or step.family}")
        return template.render(self._values | values | short, inputs=inputs, member=step.member)

    def _template(self, path: str) -> jinja2.Template:
        return _templates(self.engine.dialect).get_template(f"{path}.sql")

    def _read_by(self, names: Iterable[str]) -> set[str]:
        """The inputs of the steps that are still to run, and of the views among them."""
        found: set[str] = set()
        waiting = [name for name in names if name not in self._results or _is_view(name)]
        while waiting:
            new = set(STEPS[waiting.pop()].inputs.split()) - found
            found |= new
            waiting += filter(_is_view, new)
        return found

    def _free(self, made: Iterable[str], needed: Collection[str]) -> None:
        """Events and people are small beside the rows, and are read again and again."""
        for name in made:
            if STEPS[name].stage == "rows" and name not in needed and name in self._results:
                self._drop([self._results.pop(name).name])

    def _drop(self, names: Iterable[str]) -> None:
        own = self._own_tables.intersection(names)
        self.engine.drop(own)
        self._own_tables -= own


def _is_view(name: str) -> bool:
    return name in STEPS and STEPS[name].form == "view"


class _CompiledSteps(jinja2.FileSystemBytecodeCache):
    """Kept beside Python's compiled modules, where that is allowed. It saves a command 0.4 s."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@cache
def _templates(dialect: str) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("armwise.queries", "sql"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_CompiledSteps(str(Path(cache_from_source(__file__)).parent)),
        # Folding constants takes longer than it saves in the few times that a step is rendered.
        optimized=False,
    )
    templates.filters.update(text=sql_text, number="{:.17e}".format)
    templates.globals.update(
        field=sql_field,
        micros=micros,
        fields_of=sql_fields,
        traits=traits,
        most_sampled=MOST_SAMPLED,
        day=DAY,
        history=micros(HISTORY),
        refund_history=micros(REFUND_HISTORY),
        settling=micros(SETTLING),
        skew=micros(CLOCK_SKEW),
    )
    for name, path in (("engine", f"engines/{dialect}.sql"), ("sql", "macros.sql")):
        templates.globals[name] = templates.get_template(path).module
    return templates
