"""One run of a row, judged by the code that reports use, with simpler tests set beside it."""

import math
from datetime import datetime
from functools import cached_property
from statistics import fmean

import armwise
from armwise.queries.source import EventLog
from armwise.results.decision import Decision, Forecast
from armwise.results.record import Record
from armwise.stats import contrast, estimate, normal_bound
from armwise.verdict import SETTLING, Rules, Snapshot, Subset, decide, harm_alerts, update_record
from armwise.verdict.evidence import primary_evidence
from armwise.verdict.harm import so_far
from benchmarks.calibration.log import days_to, moment
from benchmarks.calibration.observations import Simulated
from benchmarks.calibration.rows import Row

_WEEKS = (7, 14, 21, 28, 35)
_TREATMENT = "new"


class Run:
    """Each property is one experiment's part in a column, or None where it has none."""

    def __init__(self, row: Row, seed: object) -> None:
        self.row, self.as_of = row, moment(row.read_on)
        self.experiment, self.log = row.simulate(seed)
        self.rules = Rules.from_plan(self.experiment)
        self.data = Simulated(self.log, self.rules)
        now = self.data.at(self.as_of)
        self.record = update_record(self.rules, Record(), now, self.data.at)
        self.decision = decide(self.rules, self.record, now)

    def through_sql(self) -> Decision:
        """The decision that `armwise report` gives from the run's events."""
        events = EventLog(tables=[self.log.table()])
        return armwise.report(self.experiment, events, self.as_of).decision

    @property
    def ships(self) -> bool:
        """Any arm shipped, and was not withdrawn."""
        return self.decision.verdict == "ship"

    @property
    def ships_the_better_arm(self) -> bool:
        return self.decision.arm == _TREATMENT

    @property
    def keeps_control(self) -> bool:
        return self.decision.verdict == "keep_control"

    @property
    def names_a_winner(self) -> bool:
        return self.ships or self.keeps_control

    @property
    def withdrawn(self) -> bool:
        return self.decision.withdrawn is not None

    @property
    def held_back(self) -> bool | None:
        """Of the runs that reached a bound: whether a doubt held one back, if only for a day."""
        held = any(set(look.held_back) - {"later_users"} for look in self.decision.looks)
        return held if held or self.record.verdict in ("ship", "keep_control") else None

    @property
    def last_day(self) -> float:
        """That of the last look or, if it gave no verdict, of a stop after it."""
        if self.decision.verdict == "continue":
            raise ValueError(f"a run of {self.row.name!r} has not ended by day {self.row.read_on}")
        ends = [look.at for look in self.decision.looks]
        if self.record.verdict == "continue":
            ends.append(self.rules.stop or self.as_of)
        return days_to(max(ends))

    @property
    def true_lift(self) -> float:
        """Of the second arm on the primary metric, before any refund."""
        shop = self.row.shop
        if self.row.primary == "ctr":
            return shop.click_lift
        buyers = [sum(crowd.daily) * crowd.buying for crowd in shop.crowds]
        return fmean([crowd.lift for crowd in shop.crowds], buyers) + self.log.drawn_lift

    @property
    def harm_alert(self) -> bool:
        """In any weekly report."""
        return any(harm_alerts(self.rules, snapshot) for snapshot in self._weekly)

    @property
    def weekly_tests_differ(self) -> bool:
        return any(abs(z) > normal_bound(self.rules.alpha) for z in self._weekly_z())

    @property
    def weekly_tests_ship(self) -> bool:
        return any(z > normal_bound(self.rules.alpha) for z in self._weekly_z())

    @property
    def fixed_test_ships(self) -> bool:
        """With one look, at the plan's end, and with the same limits and CUPED."""
        observed = self.data.at(self._plans_end)
        metrics = observed.measure([self.row.primary], self._planned)
        evidence = primary_evidence(self.rules, Snapshot(observed.at, {}, metrics), _TREATMENT)
        return evidence.score > normal_bound(self.rules.alpha_per_arm)

    @property
    def interval_covers(self) -> bool:
        """The table's interval of the lift, with CUPED, at the plan's end."""
        table = self.data.at(self._plans_end, limited=False)
        arms = table.measure([self.row.primary], self._planned)[self.row.primary]
        compared = arms[self.rules.control], arms[_TREATMENT]
        interval = estimate(*compared, share=self.rules.primary.share, cuped=True).lift_ci
        return interval is not None and interval[0] <= self.true_lift <= interval[1]

    @cached_property
    def headline(self) -> Forecast | None:
        """On the day of a ship."""
        if not self.ships:
            return None
        then = self.data.at(self.decision.looks[-1].at)
        return decide(self.rules, self.record, then).forecast[_TREATMENT]

    @property
    def _planned(self) -> Subset:
        return Subset(entered_by=moment(self.rules.days))

    @property
    def _plans_end(self) -> datetime:
        return moment(self.rules.days) + self.rules.primary.period + SETTLING

    @cached_property
    def _weekly(self) -> list[Snapshot]:
        return [so_far(self.rules, self.data.at(moment(day))) for day in _WEEKS]

    def _weekly_z(self) -> list[float]:
        found = []
        for snapshot in self._weekly:
            control, *others = snapshot.metrics[self.row.primary].values()
            found += [contrast(control, arm, share=self.rules.primary.share) for arm in others]
        return [one.z for one in found if one]


def differences(arrays: Decision, sql: Decision) -> list[str]:
    """Where two decisions on one run part: in the verdict, or in a look's day, users or z."""
    found = []
    if (arrays.verdict, arrays.arm) != (sql.verdict, sql.arm):
        found.append(f"{arrays.verdict} {arrays.arm} against {sql.verdict} {sql.arm}")
    if len(arrays.looks) != len(sql.looks):
        found.append(f"{len(arrays.looks)} looks against {len(sql.looks)}")
    for ours, theirs in zip(arrays.looks, sql.looks, strict=False):
        facts = [(look.at, look.users, look.held_back) for look in (ours, theirs)]
        scores = ((z or 0, theirs.z[arm] or 0) for arm, z in ours.z.items())
        if facts[0] != facts[1] or not all(math.isclose(*z, abs_tol=1e-6) for z in scores):
            found.append(f"the look {facts[0]} with z {ours.z} against {facts[1]} with {theirs.z}")
    return found
