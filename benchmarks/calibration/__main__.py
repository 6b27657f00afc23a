"""Prints the tables of docs/methods.md, and fails if the SQL judges a run otherwise."""

import argparse
import sys

from benchmarks.calibration.measure import differences
from benchmarks.calibration.tables import MEAN_DAY, TABLES


def _line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _figure(title: str, value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:.1f}" if title == MEAN_DAY else f"{value:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, help="experiments a row, in place of its own number")
    parser.add_argument("--sql-runs", type=int, default=2, help="how many also go through the SQL")
    parser.add_argument("--seed", type=int, default=0)
    names = dict.fromkeys(row.name for table in TABLES for row in table.rows)
    parser.add_argument("--only", choices=names, metavar="NAME", help="the rows of one name")
    options = parser.parse_args()
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")

    compared, disagreements = 0, []
    for table in TABLES:
        if not (rows := [row for row in table.rows if options.only in (None, row.name)]):
            continue
        _line(table.title, "Primary", "Runs", *table.columns)
        _line("---", "---", *["---:"] * (len(table.columns) + 1))
        for row in rows:
            count = options.runs or row.runs
            figures = [_figure(*pair) for pair in table.measure(row, count, options.seed).items()]
            _line(row.name, f"`{row.primary}`", f"{count:,}", *figures)
            for run in table.runs(row, min(options.sql_runs, count), options.seed):
                compared += 1
                if found := differences(run.decision, run.through_sql()):
                    disagreements.append(f"{row.name}, on {row.primary}: {found[0]}")
        print()
    print(f"The SQL agreed on {compared - len(disagreements)} of {compared} runs.")
    if disagreements:
        sys.exit("\n".join(disagreements))


if __name__ == "__main__":
    main()
