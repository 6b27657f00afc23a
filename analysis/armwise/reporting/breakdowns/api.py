"""What the assembly of a report asks of this package."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.queries.study import Tallied
from armwise.reporting.breakdowns.choosing import Cuts
from armwise.reporting.breakdowns.cuts import Cut, People
from armwise.reporting.breakdowns.findings import Searched, findings
from armwise.reporting.breakdowns.of_lists import is_seen_unequally
from armwise.reporting.breakdowns.of_tests import OtherTests
from armwise.reporting.breakdowns.results import MeasuredCut, blind_breakdowns, open_breakdowns
from armwise.reporting.breakdowns.users import users_table
from armwise.reporting.by_arm import read
from armwise.results.report import Breakdown, Finding, Segment
from armwise.stats.corrections import correct_together
from armwise.verdict import Subset


class Breakdowns(People):
    """An experiment's parts, open for measuring. Leaving it frees its tables."""

    def __init__(self, users: Tallied, experiment: Experiment, cuts: Cuts) -> None:
        super().__init__(users, experiment)
        self._cuts = cuts
        self._others = OtherTests(self)
        self._unasked = cuts.unasked(self, self._others)
        self._limited: dict[str, MeasuredCut] = {}

    @property
    def asked(self) -> list[str]:
        """The names of the cuts that were asked for."""
        return [cut.by for cut in self._asked]

    def findings(self) -> list[Finding]:
        """Extreme users are limited, as for the verdict."""
        experiment = self.experiment
        arms = [arm.name for arm in experiment.arms if not arm.holdout]
        arms = [arm for arm in arms if arm not in (experiment.control, *experiment.dropped)]
        usual = _plain(self._cuts.usual)
        whole = self.everyone.measure(usual, limited=True, mature_by=self.scope.end)[0]
        searched = [
            Searched(
                one.cut.kind,
                one.cut.by,
                {
                    value: read(experiment, metric, part)
                    for value, part in one.parts.items()
                    # More clicks where there are more lists are only traffic that has moved.
                    if metric.denominator or not is_seen_unequally(part)
                },
                read(experiment, metric, whole),
            )
            for one in map(self._with_limits, self._unasked)
            for metric in one.metrics
            if one.cut.kind
        ]
        return findings(searched, arms)

    def shown(self, found: Sequence[Finding]) -> dict[str, Breakdown]:
        """Those asked for. Else the usual ones, but another test's only if it interacts."""
        if self._asked:
            return open_breakdowns(self.experiment, self._measure_asked())
        named = {one.by for one in found}
        cuts = [cut for cut in self._unasked if cut.kind != "interaction" or cut.by in named]
        cuts = [
            cut for cut in cuts if len(self._with_limits(cut).parts) > 1 or self._is_planned(cut)
        ]
        measured = [self._measure(cut, self._cuts.usual_of(cut)) for cut in cuts]
        return open_breakdowns(self.experiment, measured)

    def blind(self) -> dict[str, Breakdown]:
        """Only those asked for."""
        return blind_breakdowns(
            self.experiment, self._measure_asked(), self.users.now.users(Subset())
        )

    def segments(self, primary: Metric) -> list[Segment]:
        """The primary effect by the plan's segments, with Holm's correction over them all."""
        parts = [
            (self._cuts.segments[cut.by], value, read(self.experiment, primary, part))
            for cut in filter(self._is_planned, self._unasked)
            for value, part in self._with_limits(cut).parts.items()
        ]
        effects = [reading.effects() for _, _, reading in parts]
        correct_together(effects)
        return [
            Segment(attribute=attribute, value=value, users=reading.users, effects=by_arm)
            for (attribute, value, reading), by_arm in zip(parts, effects, strict=True)
        ]

    def table(self, metrics: Sequence[Metric]) -> pa.Table:
        """One row a person, with what the usual breakdowns and those asked for rest on."""
        cuts = {cut.by: cut.columns(self, self._cuts.usual_of(cut)) for cut in self._unasked}
        cuts |= {cut.by: cut.columns(self, self._cuts.asked_of(cut)) for cut in self._asked}
        return users_table(self, metrics, cuts.values())

    @cached_property
    def _asked(self) -> list[Cut]:
        """Not before the report has counted the items, by which categories are ranked."""
        return self._cuts.asked(self, self._others)

    def _is_planned(self, cut: Cut) -> bool:
        return cut.by in self._cuts.segments

    def _measure_asked(self) -> list[MeasuredCut]:
        return [self._measure(cut, self._cuts.asked_of(cut)) for cut in self._asked]

    def _measure(
        self, cut: Cut, metrics: Sequence[Metric], *, limited: bool = False
    ) -> MeasuredCut:
        return MeasuredCut(cut, metrics, cut.measure(self, metrics, limited=limited))

    def _with_limits(self, cut: Cut) -> MeasuredCut:
        if cut.by not in self._limited:
            usual = self._cuts.usual_of(cut)
            metrics = usual if self._is_planned(cut) else _plain(usual)
            self._limited[cut.by] = self._measure(cut, metrics, limited=True)
        return self._limited[cut.by]


def _plain(metrics: Sequence[Metric]) -> list[Metric]:
    """Without the sums for CUPED, which findings do not use."""
    return [replace(metric, covariate=None) for metric in metrics]
