"""Corrections for testing many things at once. An untested comparison, None, does not count."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from armwise.results.effects import Effect


def holm(ps: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment, which bounds the chance of any false positive."""
    return _adjusted(ps, "holm")


def benjamini_hochberg(ps: Sequence[float | None]) -> list[float | None]:
    """Benjamini and Hochberg's adjustment, which bounds the share of false discoveries."""
    return _adjusted(ps, "fdr_bh")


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


def _adjusted(ps: Sequence[float | None], method: str) -> list[float | None]:
    tested = [p for p in ps if p is not None]
    if len(tested) < 2:
        return list(ps)
    # statsmodels is slow to load, as it brings pandas.
    from statsmodels.stats.multitest import multipletests

    adjusted = iter(multipletests(tested, method=method)[1].tolist())
    return [None if p is None else next(adjusted) for p in ps]
