"""Corrections for testing many things at once. An untested comparison, None, does not count."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from armwise.results.effects import Effect
from armwise.stats.moments import Floats


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment, which bounds the chance of any false positive."""
    return _adjusted(
        ps, lambda rising: np.maximum.accumulate(rising * np.arange(len(rising), 0, -1))
    )


def benjamini_hochberg(ps: Sequence[float | None]) -> list[float | None]:
    """Benjamini and Hochberg's adjustment, which bounds the share of false discoveries."""

    def adjust(rising: Floats) -> Floats:
        scaled = rising / (np.arange(1, len(rising) + 1) / len(rising))
        return np.minimum.accumulate(scaled[::-1])[::-1]

    return _adjusted(ps, adjust)


def corrected(
    effects: Mapping[str, Mapping[str, Effect]], primary: str | None
) -> dict[str, dict[str, Effect]]:
    """Fill in `p_adjusted`: Holm over the primary metric's arms, Benjamini-Hochberg elsewhere."""
    result = {metric: dict(by_arm) for metric, by_arm in effects.items()}
    for is_primary, adjust in ((True, holm), (False, benjamini_hochberg)):
        family = [(m, arm) for m in effects if (m == primary) == is_primary for arm in effects[m]]
        ps = adjust([effects[metric][arm].p for metric, arm in family])
        for (metric, arm), p in zip(family, ps, strict=True):
            result[metric][arm] = replace(effects[metric][arm], p_adjusted=p)
    return result


def correct_together(parts: Sequence[dict[str, Effect]]) -> None:
    """Set `p_adjusted` in each part's effects by arm: Holm over all parts and arms."""
    adjusted = iter(holm([effect.p for effects in parts for effect in effects.values()]))
    for effects in parts:
        effects |= {arm: replace(e, p_adjusted=next(adjusted)) for arm, e in effects.items()}


def _adjusted(ps: Sequence[float | None], adjust: Callable[[Floats], Floats]) -> list[float | None]:
    """statsmodels has both, but takes a second to load, which is half of a large `compare`."""
    tested = np.array([p for p in ps if p is not None], float)
    order = np.argsort(tested)
    tested[order] = np.minimum(adjust(tested[order]), 1)
    adjusted = iter(tested.tolist())
    return [None if p is None else next(adjusted) for p in ps]
