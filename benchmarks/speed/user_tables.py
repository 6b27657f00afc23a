"""The tables of the compare row: a finished test, as a warehouse exports it."""

import numpy as np
import polars as pl

COUNTRIES = ["US", "DE", "FR", "GB", "BR", "IN"]


def generate(folder, users):
    draft = folder.with_suffix(".draft")
    draft.mkdir(parents=True, exist_ok=True)
    draw = np.random.default_rng(0)
    arm, habit = draw.integers(2, size=users), draw.gamma(1, size=users)

    def revenue(rate):
        return (draw.poisson(rate) * draw.lognormal(3, 0.5, users)).round(2)

    table = pl.DataFrame(
        {
            "user_id": 10_000_000 + 7 * draw.permutation(users),
            "variant": pl.Series(["control", "treatment"]).gather(arm),
            "country": pl.Series(COUNTRIES).gather(draw.integers(len(COUNTRIES), size=users)),
            "sessions": 1 + draw.poisson(2 * habit),
            "revenue": revenue(habit * (0.5 + 0.005 * arm)),
            "revenue_before": revenue(habit * 0.5),
        }
    )
    table.write_csv(draft / "users.csv")
    table.write_parquet(draft / "users.parquet")
    table.head(1000).write_csv(draft / "small.csv")
    hashes = np.frombuffer(draw.bytes(16 * users).hex().encode(), "S32")
    table.with_columns(user_id=pl.Series(hashes).cast(pl.String)).write_csv(draft / "hashed.csv")
    # Each of a fifth of the users has five rows, which lie far apart.
    some = table.head(max(users // 5, 1)).drop("revenue")
    pl.concat([some] * 5).with_columns(revenue=table["revenue"][: 5 * len(some)]).write_csv(
        draft / "sessions.csv"
    )
    draft.rename(folder)
