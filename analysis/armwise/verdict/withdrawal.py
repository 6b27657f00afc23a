"""The one way in which later events undo a verdict: its own users no longer show its effect."""

import math
from collections.abc import Mapping

import numpy as np

from armwise.results.record import Folds, RecordedLook, Withdrawal
from armwise.stats.moments import Floats
from armwise.verdict import wording
from armwise.verdict.observations import FOLDS, Observations, Subset
from armwise.verdict.rules import Rules

_LEAST_KEPT, _LEAST_Z = 0.5, 3


def withdrawal(rules: Rules, decided: RecordedLook, now: Observations) -> Withdrawal | None:
    """If under half of the lift is left, and the arms have changed differently beyond chance."""
    if not decided.folds:
        return None
    then = decided.folds
    present = now.folds(Subset(entered_by=decided.progress[rules.primary.metric].cutoff))
    for arm in (arm for arm in rules.treatments if arm in then):
        compared = [arm] if rules.paired else [rules.control, arm]
        sums = [folds.get(name) for folds in (then, present) for name in compared]
        if not all(one and any(one.denominators) for one in sums):
            continue
        before, after = (_lift([_value(f[name]) for name in compared]) for f in (then, present))
        if after is None:
            continue
        estimate = (decided.look.effects or {})[arm]
        judged = estimate.diff if rules.paired else estimate.lift
        if before is None:
            # Over a control that had nothing, such as one whose orders were not logged.
            judged, left = math.inf, after
        elif judged:
            # The look's lift was adjusted by CUPED, so only the change is taken from plain ones.
            left = judged + after - before
        else:
            continue
        if left / judged < _LEAST_KEPT and abs(_change_z(compared, then, present)) > _LEAST_Z:
            return Withdrawal(at=now.at, why=wording.withdrawn(rules, decided, arm, judged, left))
    return None


def _value(folds: Folds) -> float:
    return sum(folds.numerators) / sum(folds.denominators)


def _lift(values: list[float]) -> float | None:
    """A preference is its own lift."""
    if len(values) == 1:
        return values[0]
    return values[1] / values[0] - 1 if values[0] > 0 else None


def _change_z(arms: list[str], then: Mapping[str, Folds], now: Mapping[str, Folds]) -> float:
    """The arms' changes against each other, once what they have in common is scaled out."""
    before, after = ([_value(folds[arm]) for arm in arms] for folds in (then, now))
    common = sum(after) / sum(before) if len(arms) > 1 and sum(before) != 0 else 1
    changes = [new - common * old for old, new in zip(before, after, strict=True)]
    gap = changes[-1] - sum(changes[:-1])
    parts = [_influence(now[arm]) - common * _influence(then[arm]) for arm in arms]
    error = math.sqrt(sum(float(part @ part) for part in parts) * FOLDS / (FOLDS - 1))
    return gap / error if error else math.inf


def _influence(folds: Folds) -> Floats:
    """Each fold's part in the error of the ratio."""
    numerators, denominators = np.array(folds.numerators), np.array(folds.denominators)
    return np.asarray((numerators - _value(folds) * denominators) / denominators.sum())
