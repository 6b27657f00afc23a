"""What the daily looks call on the ASOS Digital Experiments Dataset.

    python -m benchmarks.calibration.asos asos_digital_experiments_dataset.csv.gz

The data (Liu, Cardoso, Couturier and McCoy, 2021) has running counts, means and variances, and no
more. So only the bounds and futility apply: not closed windows, later users, doubts, limits, the
skew rule or the sample ratio.
"""

import sys
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import pandas as pd

from armwise.results.record import Record
from armwise.stats import Contrast, Moments, contrast
from armwise.verdict import Criterion, Observations, Rules, Snapshot, Subset, update_record
from armwise.verdict.observations import ByArm, EntryDay

_START = datetime(2020, 1, 6, tzinfo=UTC)
_METRIC = "metric"

# One experiment, variant and metric, at each checkpoint.
Series = list[Snapshot]


@dataclass(frozen=True)
class Call:
    """A series was called, for or against the treatment, at this share of its users."""

    sign: int
    share_of_users: float


@dataclass(frozen=True)
class Tally:
    """One rule over all series."""

    called: int
    # Among those: not significant at the end; and with the other sign at the end.
    faded: int
    reversed: int
    median_share: float


def read_series(path: Path) -> list[Series]:
    """The series whose last checkpoint can be tested, less the checkpoints that cannot."""
    table = pd.read_csv(path, dtype={"experiment_id": str}).sort_values("time_since_start")
    series = []
    for _, rows in table.groupby(["experiment_id", "variant_id", "metric_id"]):
        usable = (rows["variance_c"] > 0) & (rows["variance_t"] > 0)
        if usable.iloc[-1]:
            series.append([_snapshot(row) for row in rows[usable].itertuples()])
    return series


def _snapshot(row) -> Snapshot:
    arms = {
        "control": Moments.from_summary(int(row.count_c), row.mean_c, row.variance_c),
        "treatment": Moments.from_summary(int(row.count_t), row.mean_t, row.variance_t),
    }
    users = {arm: moments.n for arm, moments in arms.items()}
    return Snapshot(_START + timedelta(days=row.time_since_start), users, {_METRIC: arms})


def _test(snapshot: Snapshot) -> Contrast:
    return contrast(*snapshot.metrics[_METRIC].values())


def _first_significant(looks: Series, series: Series) -> Call | None:
    for look in looks:
        if (found := _test(look)).p < 0.05:
            return Call(1 if found.diff > 0 else -1, look.total / series[-1].total)
    return None


def _every(days: int, series: Series) -> Series:
    """The last checkpoint of each period."""
    step = timedelta(days=days)
    return list({(_START - look.at) // step: look for look in series}.values())


class _Checkpoints(Observations):
    """Takes a checkpoint's running totals for the final values of those who had entered by it."""

    def __init__(self, series: Series, at: datetime) -> None:
        self.at, self._series = at, series

    def users(self, subset: Subset) -> Mapping[str, int]:
        return self._checkpoint(subset).users

    def entry_days(self) -> Sequence[EntryDay]:
        totals = {look.at.date(): look.total for look in self._series if look.at <= self.at}
        pairs = zip(totals, pairwise((0, *totals.values())), strict=True)
        return [EntryDay(day, after - before) for day, (before, after) in pairs if after > before]

    def measure(self, metrics: Sequence[str], subset: Subset) -> Mapping[str, ByArm]:
        return self._checkpoint(subset).metrics

    def _checkpoint(self, subset: Subset) -> Snapshot:
        """Later users cannot be told from what earlier ones did later, so there are none."""
        count = bisect(self._series, subset.entered_by or self.at, key=lambda look: look.at)
        if count == 0 or subset.entered_after:
            return Snapshot(self.at, {}, {})
        return self._series[count - 1]


def _verdict(series: Series) -> Call | None:
    """With the series' own length as the plan."""
    rules = Rules(
        control="control",
        treatments=("treatment",),
        weights={},
        primary=Criterion(_METRIC),
        days=(series[-1].at - _START) / timedelta(days=1),
        start=_START,
    )
    known_at = partial(_Checkpoints, series)
    record = update_record(rules, Record(), known_at(series[-1].at + timedelta(days=10)), known_at)
    sign = {"ship": 1, "keep_control": -1}.get(record.verdict)
    return sign and Call(sign, record.looks[-1].look.users / series[-1].total)


RULES: dict[str, Callable[[Series], Call | None]] = {
    "p < 0.05 at any checkpoint": lambda series: _first_significant(series, series),
    "p < 0.05 in any week": lambda series: _first_significant(_every(7, series), series),
    "p < 0.05 at the end only": lambda series: _first_significant(series[-1:], series),
    "Armwise's bounds and futility": _verdict,
}


def tally(rule: Callable[[Series], Call | None], all_series: list[Series]) -> Tally:
    """Set a rule's calls beside how each series ended."""
    calls = [(call, _test(series[-1])) for series in all_series if (call := rule(series))]
    return Tally(
        called=len(calls),
        faded=sum(end.p >= 0.05 for _, end in calls),
        reversed=sum(call.sign * end.diff < 0 for call, end in calls),
        median_share=median(call.share_of_users for call, _ in calls),
    )


def table(path: Path) -> str:
    """The table of docs/methods.md."""
    all_series = read_series(path)
    lines = [
        f"| Rule | Calls, of {len(all_series)} | Not significant at the end "
        "| Other sign at the end | Median share of users at the call |",
        "| --- | ---: | ---: | ---: | ---: |",
    ]
    for name, rule in RULES.items():
        t = tally(rule, all_series)
        lines.append(f"| {name} | {t.called} | {t.faded} | {t.reversed} | {t.median_share:.0%} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(table(Path(sys.argv[1])))
