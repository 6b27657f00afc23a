"""What the analyst asked of the table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from armwise.files.tables import Column, Table
from armwise.reporting.compare.measures import Blank, needed_column, read_metric


@dataclass(frozen=True, kw_only=True)
class Question:
    """The options of `compare`. Names are as they were typed."""

    arm: str
    control: str
    metrics: Sequence[str]
    user: str | None
    covariate: str | None
    weights: Mapping[str, float] | None
    blank: Blank | None
    rows_are_users: bool

    @property
    def needs(self) -> list[Column]:
        """The columns by which the header is found."""
        named = [Column(name) for name in (self.arm, self.user, self.covariate) if name]
        return named + [needed_column(metric) for metric in self.metrics]

    def columns(self, table: Table) -> list[str]:
        """The table's own names for all the columns that were named."""
        named = [table.require(name) for name in (self.arm, self.user, self.covariate) if name]
        metrics = [name for metric in self.metrics for name in read_metric(table, metric).columns]
        return list(dict.fromkeys(named + metrics))

    def number_columns(self, table: Table) -> list[str]:
        """Those of them that are read only as numbers."""
        metrics = [read_metric(table, metric) for metric in self.metrics]
        text = {table.require(name) for name in (self.arm, self.user) if name}
        text.update(metric.columns[0] for metric in metrics if metric.value is not None)
        return [name for name in self.columns(table) if name not in text]
