"""A log from the slates that Armwise drew at random from an arm's longer list."""

from datetime import datetime

import numpy as np
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.model.experiment import Experiment
from armwise.offline.off_policy.shown import Occasion, Shown
from armwise.offline.recommenders.past_interactions import log_notes
from armwise.offline.scoring.pairs import Ids
from armwise.queries.extracts import explored_slates
from armwise.queries.source import EventLog

# Propensities may have been rounded on their way through a file.
_ROUNDING = 0.01


def read_explored(log: EventLog, experiment: Experiment, arm: str | None) -> tuple[Shown, datetime]:
    """The clicks on an experiment's explored slates, and the time of the first such slate."""
    slates = explored_slates(log, experiment)
    slates = slates.filter(pc.greater(pc.list_value_length(slates["items"]), 0))
    if arm is not None:
        slates = slates.filter(pc.equal(slates["arm"], arm))
    if not len(slates):
        whose = experiment.key if arm is None else f"the arm {arm!r} of {experiment.key}"
        raise InputError(
            f"{whose} has no explored slate, and other slates cannot judge a recommender that was "
            "not live: set `explore = 0.05` in the definition and let it run"
        )
    slates = slates.sort_by([("user", "ascending"), ("request", "ascending")])
    occasions, position, propensity, reward = [], [], [], []
    for batch in slates.to_batches(10_000):
        for slate in batch.drop_columns(["time"]).to_pylist():
            occasion = Occasion(slate["user"], slate["request"], tuple(slate["candidates"]))
            items, clicked = slate["items"], slate["clicked"] or ()
            occasions.append(occasion)
            position += list(range(len(items)))
            propensity += [_propensity(occasion, items, slate["propensities"])] * len(items)
            reward += [item in clicked for item in items]

    offered = pc.unique(pc.list_flatten(slates["candidates"])).sort()
    lengths = np.asarray(pc.list_value_length(slates["items"]))
    of_row = np.repeat(np.arange(len(slates)), lengths)
    arms = len(pc.unique(slates["arm"]))
    pooled = f"The slates of {arms} arms are pooled, each with its own candidates: see --arm."
    shown = Shown(
        source=f"{len(slates):,} explored slates of {experiment.key}",
        reward_name="click",
        unit="user",
        occasions=occasions,
        item_ids=offered.to_pylist(),
        occasion=of_row,
        cluster=Ids.of(slates["user"]).codes[of_row].astype(np.int64),
        position=np.array(position),
        item=np.asarray(pc.index_in(pc.list_flatten(slates["items"]), offered), np.int64),
        propensity=np.array(propensity),
        reward=np.array(reward, np.float64),
        notes=log_notes(log) + ((pooled,) if arms > 1 else ()),
    )
    return shown, pc.min(slates["time"]).as_py()


def _propensity(occasion: Occasion, items: list[str], logged: list[float] | None) -> float:
    """One over the number of candidates, if the slate is what a uniform draw would have logged."""
    candidates = set(occasion.candidates or ())
    slate = f"the explored slate {occasion.request!r} of user {occasion.user!r}"
    if len(candidates) != len(occasion.candidates or ()) or not candidates.issuperset(items):
        raise InputError(f"{slate} has `candidates` that repeat an item or lack one of its `items`")
    if any(abs(chance * len(candidates) - 1) > _ROUNDING for chance in logged or [0]):
        raise InputError(
            f"{slate} has `propensities` other than 1/{len(candidates)}, so it was no uniform draw "
            "from its `candidates`: judge such a log as a table"
        )
    return 1 / len(candidates)
