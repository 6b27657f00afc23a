"""The report's estimates beside the simulator's truth."""

from collections.abc import Mapping

import msgspec
from rich.table import Table

from armwise.render.console import cell, new_table
from armwise.render.numbers import interval, percent
from armwise.results.effects import Interval
from armwise.results.report import Report
from armwise_service.demo.scenario import CONTROL, HOLDOUT, TREATMENT
from armwise_service.demo.true_values import bought_anyway


class BesideTruth(msgspec.Struct, frozen=True):
    """One figure of the treatment arm: a metric's lift, or the share bought anyway."""

    name: str
    true: float
    estimate: float | None
    interval: Interval | None

    @property
    def covered(self) -> bool | None:
        """Whether the interval holds the truth."""
        return None if self.interval is None else self.interval[0] <= self.true <= self.interval[1]


def beside_truth(report: Report, truth: Mapping[str, Mapping[str, float]]) -> list[BesideTruth]:
    """Each figure that both the report and the simulator have."""
    rows = []
    for name, value in truth[TREATMENT].items():
        if name in report.metrics and (effects := report.metrics[name].effects):
            effect = effects[TREATMENT]
            true_lift = value / truth[CONTROL][name] - 1
            rows.append(BesideTruth(f"{name} lift", true_lift, effect.lift, effect.lift_ci))
    if found := report.bought_anyway.get(TREATMENT):
        true_share = bought_anyway(truth[TREATMENT], truth[HOLDOUT])
        rows.append(BesideTruth("bought anyway", true_share, found.share, found.interval))
    return rows


def comparison_table(rows: list[BesideTruth]) -> Table:
    """The rows for a terminal."""
    table = new_table(TREATMENT, "truth", "estimate", "95% interval", "holds it")
    for row in rows:
        texts = (
            row.name,
            _signed(row.true),
            _signed(row.estimate),
            interval(row.interval, _signed),
            {True: "yes", False: "no", None: ""}[row.covered],
        )
        table.add_row(*map(cell, texts))
    return table


def _signed(share: float | None) -> str:
    return percent(share, signed=True)
