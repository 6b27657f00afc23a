"""One row for each person, from which the report's figures can be worked out again."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from armwise.metrics.metric import Metric
from armwise.reporting.breakdowns.cuts import Columns, People, parts_columns
from armwise.reporting.question import ATTRIBUTE

_TIME = pa.timestamp("us", "UTC")


def users_table(people: People, metrics: Sequence[Metric], cuts: Iterable[Columns]) -> pa.Table:
    """`user`, `arm`, `entered`, the columns of the cuts, and each metric's parts."""
    own = parts_columns(people, people.everyone, metrics)
    tables = [(one, _fetch(people, one)) for one in (Columns(people.everyone, own), *cuts)]
    first = tables[0][1]
    found = {
        "user": first["user_id"],
        "arm": pc.take(pa.array([arm.name for arm in people.experiment.arms]), first["arm"]),
        "entered": first["entered"].cast(_TIME),
    }
    for columns, table in (*tables[1:], tables[0]):
        for number, name in enumerate(columns.sql):
            # An attribute may be called `user`, or like a metric.
            taken = name in found or (columns.sql is not own and name in own)
            found[ATTRIBUTE + name if taken else name] = table[f"column_{number}"]
    return pa.table(found)


def _fetch(people: People, columns: Columns) -> pa.Table:
    """All come in the same order."""
    run = columns.rows.run.using({"entrants": people.users.rows.tables["entrants"]})
    return run.fetch("one_row_each", columns=list(columns.sql.values()))
