"""Past users, from a log."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from armwise.errors import InputError
from armwise.model.definition import Definition
from armwise.planning.population import Outcomes, Population, judged_metrics
from armwise.queries.source import EventLog

if TYPE_CHECKING:
    import pyarrow as pa

# Fewer say too little about a metric's spread to plan on.
_FEWEST_USERS = 100


def past_users(
    log: EventLog,
    definition: Definition,
    *,
    experiment: str | None = None,
    as_of: datetime | None = None,
) -> Population:
    """The log's mature users, from their first exposure to `experiment` or else first event."""
    # DuckDB is not needed to plan from baselines.
    from armwise.queries.extracts import per_user

    if definition.design == "interleave" and experiment is None:
        raise InputError(
            "only a past interleaved test shows how many users give credit: name one with --like, "
            "or use --baseline"
        )
    names = judged_metrics(definition)
    tables = per_user(log, definition.plan, names, as_of=as_of, experiment=experiment)
    entered = tables[names[0]]["entered"].to_numpy()
    whose = f"users of {experiment}" if experiment else "users"
    if len(entered) < _FEWEST_USERS:
        raise InputError(
            f"the past data follows only {len(entered)} {whose} for a whole window, and planning "
            f"needs {_FEWEST_USERS}: give more of it, or use --baseline"
        )
    days = float((entered.max() - entered.min()) / np.timedelta64(timedelta(days=1)))
    return Population(
        source=f"{len(entered):,} past {whose}",
        metrics={name: _outcomes(tables[name]) for name in names},
        # Users who all came at once, as in an import, say nothing of the pace.
        daily_users=len(entered) / days if days >= 1 else None,
    )


def _outcomes(table: "pa.Table") -> Outcomes:
    numer, denom, numer_covariate = (
        table[name].fill_null(0).to_numpy().astype(float)
        for name in ("numerator", "denominator", "covariate")
    )
    return Outcomes(
        numer,
        counted=table["numerator"].is_valid().to_numpy(zero_copy_only=False),
        denom=None if (denom == 1).all() else denom,
        numer_covariate=numer_covariate if numer_covariate.any() else None,
    )
