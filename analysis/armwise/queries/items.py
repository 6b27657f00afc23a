"""What is known of the items: tables that are the same for all people, and that their rows read."""

from collections.abc import Callable
from functools import partial

from armwise.metrics.items import ITEM_CATEGORIES, PAST_CHOICES
from armwise.metrics.metric import Need
from armwise.queries.engine import Result
from armwise.queries.graph import ITEM_TABLES, STEPS
from armwise.queries.run import Run


class ItemTables:
    """Makes each once, of the whole log, also for a run that has only some people's events.

    `run` has the catalogue, and `of_everyone` gives any other input by its name.
    """

    def __init__(self, run: Run, of_everyone: Callable[[str], Result]) -> None:
        self._run, self._of_everyone = run, of_everyone
        self._made: dict[str, Result] = {}
        # To be given to a run.
        self.on_demand = {step: partial(self._table, step) for step in ITEM_TABLES}

    def needs_met(self) -> set[Need]:
        """Whether any item has a category, and any a past."""
        [known] = self._run.using(self.on_demand).rows("known_traits")
        counts = {ITEM_CATEGORIES: known["categorised"], PAST_CHOICES: known["chosen"]}
        return {need for need, items in counts.items() if items}

    def _table(self, step: str) -> Result:
        if step not in self._made:
            inputs = (name for name in STEPS[step].inputs.split() if name in STEPS)
            given = {name: self._of_everyone(name) for name in inputs}
            self._made[step] = self._run.using(given).keep(step)
        return self._made[step]


def digest_of(run: Run, step: str) -> str:
    """A text that changes with one of ITEM_TABLES. Stored rows that read it must depend on this."""
    [row] = run.using({"facts": run[step]}).rows("digest", columns=STEPS[step].columns.split())
    return f"{step} {row['n']} {row['mark']}"
