"""From per-person rows to per-arm moments, which are all that the statistics see."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from armwise.metrics.amounts import Worth, with_missing_amounts
from armwise.metrics.metric import Metric
from armwise.metrics.parts import judged_tallies_of, limited_parts_of, parts_of
from armwise.metrics.quantities import Formula, Pooled, Quantity, Tally
from armwise.queries.engine import Result
from armwise.queries.person_rows import PERSON_COLUMNS, PersonRows, by_rows, column_of
from armwise.queries.quantiles import quantile_moments
from armwise.queries.run import Run
from armwise.queries.scope import FOREVER, ReportScope
from armwise.stats import Moments, terms

# Metric -> arm -> moments. An arm with no users is absent.
Measured = dict[str, dict[str, Moments]]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Some users, by SQL over their rows, and some of their events. Times are in microseconds."""

    users: str = "TRUE"
    before: int = FOREVER
    without_events_of: tuple[tuple[int, int], ...] = ()
    ages: tuple[int, int] | None = None
    without_later_ids: bool = False


@dataclass(frozen=True)
class Groups:
    """SQL over a user's row: the group within which the arms are compared, and the arm."""

    key: str = "0"
    arm: str = "arm"


ALL_AS_ONE_ARM = Groups(arm="0")


@contextmanager
def choose(
    run: Run, scope: ReportScope, rows: PersonRows, choice: Choice, metrics: Sequence[Metric] = ()
) -> Iterator["Chosen"]:
    """The users of a choice. If it leaves out events, only these metrics can be measured."""
    tallies = judged_tallies_of(metrics) if choice != Choice(users=choice.users) else []
    again = by_rows(tally for tally in tallies if tally.follows_entry)
    unchanged = [*PERSON_COLUMNS, *(column_of(t) for t in tallies if not t.follows_entry)]
    with run.branch(rows.tables, scope=scope, choice=choice) as own:
        # Sums of zeros and ones come out the same in any order.
        in_order = bool(again) and not all(metric.binary for metric in metrics)
        make = own.keep if in_order else own.name
        chosen = make("chosen", again=again, unchanged=unchanged, in_order=in_order)
        yield Chosen(own.using({"chosen": chosen}), scope)


class Chosen:
    """Some users, open for measuring."""

    def __init__(self, run: Run, scope: ReportScope) -> None:
        self.run = run
        self._scope = scope
        self._pooled: dict[Pooled, float | None] = {}
        self._pooled_over = run

    def over(self, chosen: Result) -> "Chosen":
        """The same on another table of rows, with the limits and caps of these users."""
        other = Chosen(self.run.using({"chosen": chosen}), self._scope)
        other._pooled, other._pooled_over = self._pooled, self._pooled_over
        return other

    def measure(
        self,
        metrics: Sequence[Metric],
        groups: Groups | None = None,
        *,
        limited: bool = False,
        skewed: Collection[str] = (),
        mature_by: int | None = None,
        missing_amounts: Worth | None = None,
    ) -> dict[Any, Measured]:
        """Each group's moments. `skewed` names the metrics that need third moments.

        With `mature_by`, a metric such as retention has only the users whose period ended by then.
        """
        groups = groups or Groups()
        parts = [(limited_parts_of if limited else parts_of)(metric) for metric in metrics]
        if worth := missing_amounts:
            parts = [{k: with_missing_amounts(v, worth) for k, v in own.items()} for own in parts]
        self.pool(quantity for own in parts for quantity in own.values())
        variables, aggregates = _Names("variable"), _Names("sum")
        asked = []
        for metric, own in zip(metrics, parts, strict=True):
            names = {k: variables.of(v) for k, v in self._variables(metric, own, mature_by).items()}
            wanted = terms(own, skew=metric.name in skewed)
            sums = {
                t: aggregates.of(f"SUM({' * '.join(map(names.__getitem__, t))})") for t in wanted
            }
            counted = f"CASE WHEN {self._counts_if(metric, mature_by)} THEN 1 END"
            asked.append((metric, aggregates.of(f"COUNT({variables.of(counted)})"), sums))

        found: dict[Any, Measured] = defaultdict(lambda: {metric.name: {} for metric in metrics})
        rows = self.run.rows(
            "sums", in_order=True, groups=groups, variables=variables, aggregates=aggregates
        )
        for row in sorted(rows, key=lambda row: row["arm"]):
            for metric, count, sums in asked:
                moments = Moments.from_sums(row[count], {t: row[n] for t, n in sums.items()})
                arm = self._scope.arms[row["arm"]]
                found[row["group_key"]][metric.name][arm] = _rooted(metric, moments)
        for metric in (metric for metric in metrics if metric.statistic == "quantile"):
            assert isinstance(metric.denominator, Tally)
            sampled = self.run.using(
                groups=groups,
                rows=metric.sample.rows,
                column=column_of(metric.sample),
                count=column_of(metric.denominator),
                counts=self._counts_if(metric, mature_by or self._scope.end),
            )
            for (key, number), moments in quantile_moments(sampled, metric.level).items():
                found[key][metric.name][self._scope.arms[number]] = moments
        return found

    def values(self, metric: Metric) -> pa.Table:
        """Each user's `entered`, `numerator`, `denominator` and `covariate`."""
        return self.run.fetch("values", parts=self.variables(metric, None))

    def variables(self, metric: Metric, mature_by: int | None) -> dict[str, str]:
        """A metric's plain parts as SQL over a user's row, null for a user who does not count."""
        parts = parts_of(metric)
        self.pool(parts.values())
        return self._variables(metric, parts, mature_by)

    def pool(self, quantities: Iterable[Quantity]) -> Mapping[Pooled, float | None]:
        """Work out, in one query, whatever the quantities take over all these users together."""
        pools = dict.fromkeys(p for quantity in quantities for p in _pools_in(quantity))
        if new := [pool for pool in pools if pool not in self._pooled]:
            asked = [(f"CAST({self.sql(pool.of)} AS DOUBLE)", pool.how) for pool in new]
            [row] = self._pooled_over.rows("pools", pools=asked)
            self._pooled |= zip(new, row.values(), strict=True)
        return self._pooled

    def constants(self, quantities: Sequence[Quantity]) -> list[float | None]:
        """The values of quantities that are the same for every user."""
        self.pool(quantities)
        columns = ", ".join(f"{self.sql(one)} AS value_{n}" for n, one in enumerate(quantities))
        return list(self.run.engine.fetch(f"SELECT {columns}").to_pylist()[0].values())

    def sql(self, quantity: Quantity) -> str:
        """A quantity as SQL over a user's row."""
        if isinstance(quantity, Formula):
            return f"({quantity.sql.format(*map(self.sql, quantity.parts))})"
        if isinstance(quantity, Pooled):
            value = self.pool([quantity])[quantity]
            return "CAST(NULL AS DOUBLE)" if value is None else f"({value:.17e})"
        return column_of(quantity)

    def _variables(
        self, metric: Metric, parts: Mapping[str, Quantity], mature_by: int | None
    ) -> dict[str, str]:
        counts = self._counts_if(metric, mature_by)
        return {
            name: f"CASE WHEN {counts} THEN CAST(COALESCE({self.sql(part)}, 0) AS DOUBLE) END"
            for name, part in parts.items()
        }

    def _counts_if(self, metric: Metric, mature_by: int | None) -> str:
        conditions = ["TRUE"]
        if metric.among is not None:
            conditions.append(f"{self.sql(metric.among)} > 0")
        if metric.period_days is not None and mature_by is not None:
            conditions.append(f"entered <= {mature_by - self._scope.period(metric)}")
        return " AND ".join(conditions)


class _Names(dict[str, str]):
    """Expression -> its column. Equal expressions share one."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def of(self, expression: str) -> str:
        return self.setdefault(expression, f"{self._prefix}_{len(self)}")


def _pools_in(quantity: Quantity) -> list[Pooled]:
    if isinstance(quantity, Formula):
        return [pool for part in quantity.parts for pool in _pools_in(part)]
    return [quantity] if isinstance(quantity, Pooled) else []


def _rooted(metric: Metric, moments: Moments) -> Moments:
    square = moments.value
    if metric.statistic != "root" or not square:
        return moments
    # The delta method: the slope of √x is 1 ÷ 2√x.
    return Moments.from_summary(moments.n, math.sqrt(square), moments.variance / (4 * square))
