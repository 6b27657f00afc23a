"""The baseline of the compare row. A lazy scan is tea-tasting's quickest and leanest input."""

import json
import sys

import polars as pl
import tea_tasting as tt


def main(path, user=None):
    table = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(path)
    if user:
        table = table.group_by(user).agg(
            pl.first("variant"), pl.sum("revenue"), pl.first("revenue_before")
        )
    experiment = tt.Experiment(revenue=tt.Mean("revenue", "revenue_before"))
    result = experiment.analyze(table, control="control")["revenue"]
    print(json.dumps([result.effect_size_ci_lower, result.effect_size_ci_upper]))


if __name__ == "__main__":
    main(*sys.argv[1:])
