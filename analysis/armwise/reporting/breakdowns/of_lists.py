"""Cuts by where and how lists were shown. A user can be in several parts of one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from armwise.metrics.catalogue import ITEMS_SHOWN, SLATES
from armwise.metrics.metric import Metric
from armwise.metrics.narrowing import (
    Narrow,
    at_positions,
    in_all_our_lists,
    in_category,
    in_lists,
    narrowed,
)
from armwise.metrics.quantities import Tally, formula, sql_text
from armwise.queries.moments import Measured
from armwise.reporting.breakdowns.cuts import (
    NONE,
    OTHER,
    SEEN,
    Columns,
    Kind,
    People,
    parts_columns,
)
from armwise.stats import contrast
from armwise.stats.contrasts import FEW_USERS
from armwise.stats.split import LEVEL

MOST_VALUES = 20


@dataclass(frozen=True)
class ListCut:
    """A metric of lists counts only a part's lists. Any other is of the users who saw one."""

    by: str
    parts: Mapping[str, Narrow]
    kind: Kind | None = None
    # Narrowed, it is above 0 for the users who were shown a part.
    shown: Tally = SLATES

    def narrows(self, metric: Metric) -> bool:
        """Whether each part has its own share of what the metric counts."""
        return all(narrowed(metric, narrow) for narrow in self.parts.values())

    def all_metrics(self, metrics: Sequence[Metric]) -> list[Metric]:
        """All that `measure` takes from the rows, part by part."""
        every = [one for own in self._metrics_of([self._seen, *metrics]).values() for one in own]
        return [replace(one, name=str(number)) for number, one in enumerate(every)]

    def measure(
        self, people: People, metrics: Sequence[Metric], *, limited: bool = False
    ) -> dict[str, Measured]:
        """All parts in one pass. One that is empty in every way is left out."""
        every, end, measured = self.all_metrics(metrics), people.scope.end, {}
        found = iter(
            people.having(every).measure(every, limited=limited, mature_by=end)[0].values()
        )
        # A holdout arm has no lists, and a dropped one had less time for them.
        experiment = people.experiment
        apart = {*experiment.dropped, *(arm.name for arm in experiment.arms if arm.holdout)}
        for value in self.parts:
            part = {name: next(found) for name in (SEEN, *(metric.name for metric in metrics))}
            if any(arm.total for by_arm in part.values() for arm in by_arm.values()):
                seen = {arm: moments for arm, moments in part[SEEN].items() if arm not in apart}
                measured[value] = part | {SEEN: seen}
        return measured

    def describes(self, metric: Metric, part: Measured) -> bool:
        """The app chooses the placement, but an arm can bring its users there more often."""
        return self.kind != "placement" or not self.narrows(metric) or is_seen_unequally(part)

    def columns(self, people: People, metrics: Sequence[Metric]) -> Columns:
        """Each part's metrics."""
        rows = people.having(self.all_metrics(metrics))
        parts = self._metrics_of([replace(metric, covariate=None) for metric in metrics])
        return Columns(
            rows,
            {
                f"{name}[{self.by}:{value}]": sql
                for value in self.measure(people, metrics)
                for name, sql in parts_columns(people, rows, parts[value]).items()
            },
        )

    @property
    def _seen(self) -> Metric:
        return Metric(name=SEEN, about="", numerator=self.shown, covariate=None)

    def _metrics_of(self, metrics: Sequence[Metric]) -> dict[str, list[Metric]]:
        return {
            value: [narrowed(one, narrow) or self._among_viewers(one, narrow) for one in metrics]
            for value, narrow in self.parts.items()
        }

    def _among_viewers(self, metric: Metric, narrow: Narrow) -> Metric:
        viewers = narrow(self.shown)
        assert viewers
        both = metric.among and formula("LEAST({0}, {1})", viewers, metric.among)
        return replace(metric, among=both or viewers)


def is_seen_unequally(part: Measured) -> bool:
    """Whether one arm's users are shown a part more often than another's, beyond chance."""
    arms = [moments for moments in part.get(SEEN, {}).values() if moments.value is not None]
    if len(arms) < 2:
        return False
    least, most = (pick(arms, key=lambda moments: moments.value or 0) for pick in (min, max))
    found = contrast(least, most)
    return found.p < LEVEL if found else least.value != most.value and least.n >= FEW_USERS


def by_field(name: Literal["placement", "model"], lists: Sequence[Mapping[str, Any]]) -> ListCut:
    """The commonest values of a field of impressions. `lists` are the rows of `list_names`."""
    conditions = _conditions(name, lists)
    narrow = in_lists if len(conditions) > 1 else in_all_our_lists
    parts = {value: narrow(sql) for value, sql in conditions.items()}
    return ListCut(name, parts, "placement" if name == "placement" else None)


def by_category(categories: Sequence[Mapping[str, Any]], *, has_lines: bool) -> ListCut:
    """The commonest categories. They are the rows of the step of that name."""
    conditions = _conditions("category", categories).items()
    parts = {value: in_category(sql, has_lines=has_lines) for value, sql in conditions}
    return ListCut("category", parts, shown=ITEMS_SHOWN)


def _conditions(name: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """SQL for each of the commonest values of a column, for the others, and for none."""
    counts = Counter[str | None]()
    for row in rows:
        counts[row[name]] += row["n"]
    values = sorted((v for v in counts if v is not None), key=lambda v: (-counts[v], v))
    common = sorted(values[:MOST_VALUES])
    conditions = {value: f"{name} = {sql_text(value)}" for value in common}
    if len(values) > len(common):
        conditions[OTHER] = f"{name} NOT IN ({', '.join(map(sql_text, common))})"
    if None in counts:
        conditions[NONE] = f"{name} IS NULL"
    return conditions


def by_position(cutoff: int) -> ListCut:
    """Each of the first positions, and all later ones together."""
    last = min(cutoff, MOST_VALUES)
    parts = {str(position): at_positions(position) for position in range(1, last + 1)}
    parts[f"{last + 1}+"] = at_positions(last + 1, and_later=True)
    return ListCut("position", parts, shown=ITEMS_SHOWN)
