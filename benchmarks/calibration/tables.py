"""Which figures are taken of which rows."""

import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean

from benchmarks.calibration import rows
from benchmarks.calibration.measure import Run
from benchmarks.calibration.rows import Row

MEAN_DAY = "Mean last day"


@dataclass(frozen=True)
class Table:
    """A figure is the mean of a column over the runs that have a value for it."""

    title: str
    rows: tuple[Row, ...]
    columns: Mapping[str, Callable[[Run], float | None]]

    def runs(self, row: Row, count: int, seed: int) -> Iterator[Run]:
        """A run depends on the seed, its number and its row's names, but on no other row."""
        name = zlib.crc32(f"{self.title} {row.name} {row.primary}".encode())
        return (Run(row, (seed, name, number)) for number in range(count))

    def measure(self, row: Row, count: int, seed: int) -> dict[str, float | None]:
        """Each column's figure."""
        values: dict[str, list[float]] = {title: [] for title in self.columns}
        for run in self.runs(row, count, seed):
            for title, column in self.columns.items():
                if (value := column(run)) is not None:
                    values[title].append(value)
        return {title: fmean(some) if some else None for title, some in values.items()}


def _of(**names: str) -> dict[str, Callable[[Run], float | None]]:
    return {title: attrgetter(name) for name, title in names.items()}


EQUAL = Table(
    "Equal arms",
    rows.EQUAL,
    _of(
        ships="Ships",
        names_a_winner="Either wins",
        last_day=MEAN_DAY,
        harm_alert="Harm alert",
        interval_covers="Interval covers",
        weekly_tests_differ="Weekly tests",
    ),
)
BETTER = Table(
    "A better arm",
    rows.BETTER,
    _of(
        true_lift="True lift",
        fixed_test_ships="Fixed test",
        ships_the_better_arm="Ships",
        last_day=MEAN_DAY,
        held_back="Held back",
        withdrawn="Withdrawn",
        interval_covers="Interval covers",
    ),
)
MISLEADING = Table(
    "No gain, on a misleading log",
    rows.MISLEADING,
    _of(
        ships="Ships",
        withdrawn="Withdrawn",
        keeps_control="Keeps control",
        weekly_tests_ship="Weekly tests",
    ),
)
HEADLINE = Table(
    "Arms that ship",
    rows.HEADLINE,
    {
        "Ships": attrgetter("ships"),
        "True lift": lambda run: run.headline and run.true_lift,
        "Measured": lambda run: run.headline and run.headline.measured,
        "Forecast": lambda run: run.headline and run.headline.lift,
        "Forecast covers": lambda run: (
            run.headline and run.headline.lift_ci[0] <= run.true_lift <= run.headline.lift_ci[1]
        ),
    },
)

TABLES = (EQUAL, BETTER, MISLEADING, HEADLINE)
