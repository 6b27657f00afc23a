"""Diversity, novelty and the like for a fold's lists, by the SQL that the live report runs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from armwise.files.sql import Stream, connect
from armwise.offline.recommenders.interactions import Interactions
from armwise.offline.scoring.names import RankMetric
from armwise.offline.scoring.tally import UserScores
from armwise.ranking.traits import DIVERSITY, item_traits, list_traits

_SHOWN = pa.schema({"slate": pa.int64(), "rank": pa.int64(), "item": pa.string()})


def score_traits(
    metrics: Sequence[RankMetric],
    lists: Mapping[str, Mapping[str, Sequence[str]]],
    train: Interactions,
    categories: pa.Table,
    user_index: Mapping[str, int],
) -> dict[str, dict[str, UserScores]]:
    """Each recommender's tallies, with an entry for each user of `user_index`.

    The training data is the past: an item's popularity is the number of its users there.
    """
    users = np.bincount(train.item[train.latest], minlength=len(train.item_ids))
    names = pa.array([*train.item_ids, None], pa.string())
    choices = pa.table({"item": names, "n": np.append(users, len(train.user_ids))})
    found: dict[str, dict[str, UserScores]] = {name: {} for name in lists}
    with connect(threads=1) as database:
        database.register("choices", Stream(choices))
        database.register("categories", Stream(categories))
        database.execute(f"CREATE TABLE items AS {item_traits('choices', 'categories')}")
        for name, own in lists.items():
            database.register("shown", Stream(_shown(own, user_index)))
            for cutoff in {metric.cutoff for metric in metrics}:
                top = f"(SELECT * FROM shown WHERE rank <= {cutoff})"
                scored = database.sql(list_traits(top, "items")).to_arrow_table()
                for metric in (metric for metric in metrics if metric.cutoff == cutoff):
                    found[name][metric.name] = _tally(scored, metric.measure, len(user_index))
    return found


def _shown(lists: Mapping[str, Sequence[str]], user_index: Mapping[str, int]) -> pa.Table:
    columns = (
        [user_index[user] for user, items in lists.items() for _ in items],
        [rank for items in lists.values() for rank in range(1, len(items) + 1)],
        [item for items in lists.values() for item in items],
    )
    return pa.table(list(columns), schema=_SHOWN)


def _tally(scored: pa.Table, measure: str, users: int) -> UserScores:
    values = np.full(users, np.nan)
    values[np.asarray(scored["slate"])] = np.asarray(scored[measure].fill_null(np.nan))
    lack = "two items with a category" if measure == DIVERSITY.name else "an item"
    return UserScores.mean_of(values, f"no list has {lack}")
