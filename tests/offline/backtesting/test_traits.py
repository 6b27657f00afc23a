"""A backtest measures what kind of items lists hold as the live report does."""

import pyarrow as pa
import pytest

from armwise import offline
from armwise.errors import InputError
from armwise.ranking.traits import EXAMPLE_CATEGORIES, EXAMPLE_PAST, TRAITS

CATALOGUE = pa.table({"item": list(EXAMPLE_CATEGORIES), "genre": list(EXAMPLE_CATEGORIES.values())})
PAST = [{"user": u, "item": i, "time": 1.6e9} for i, users in EXAMPLE_PAST.items() for u in users]
DATA = pa.Table.from_pylist([*PAST, PAST[0], {"user": "Z", "item": "new", "time": 1.7e9}])


def showing(items):
    class Fixed:
        def __init__(self, train):
            pass

        def recommend(self, user, count):
            return list(items)[:count]

    return Fixed


def backtest(recommenders, **options):
    return offline.backtest(DATA, recommenders, at=1.65e9, folds=1, **options)


def test_each_measure_gives_its_worked_example():
    made = backtest({n: showing(t.example[0]) for n, t in TRAITS.items()}, catalogue=CATALOGUE)
    found = {name: made.recommenders[name].scores[f"{name}@10"].value for name in TRAITS}
    assert found == pytest.approx({name: trait.example[1] for name, trait in TRAITS.items()})


def test_one_can_rank_the_table_at_its_own_cutoff():
    made = backtest({"mine": showing(["new", "boot"])}, metrics=["popularity@1", "popularity@2"])
    name, best = next(iter(made.recommenders.items()))
    assert (name, [score.value for score in best.scores.values()]) == ("mine", [0, 2])


def test_diversity_needs_categories():
    assert backtest({}).metrics[-3:] == ["novelty@10", "popularity@10", "long_tail@10"]
    with pytest.raises(InputError, match="--catalogue"):
        backtest({}, metrics=["diversity"])
