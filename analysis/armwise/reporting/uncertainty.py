"""Statistical and systematic error of the primary effect, side by side."""

from collections.abc import Mapping

from armwise.reporting.metric_rows import ByArm
from armwise.results.effects import Estimate
from armwise.results.report import Uncertainty, VariedEstimate
from armwise.stats import band, contrast, estimate, likelihood


def uncertainty(
    arms: ByArm,
    variations: Mapping[str, ByArm],
    *,
    control: str,
    alpha: float,
    share: bool = False,
    expected_lift: float | None = None,
) -> dict[str, Uncertainty]:
    """For each arm that can be tested, given the moments under each other choice of analysis."""
    found = {}
    for arm, moments in arms.items():
        tested = contrast(arms[control], moments, share=share)
        if arm == control or tested is None or tested.rests_on_a_constant or not tested.se:
            continue
        main = estimate(arms[control], moments, share=share, alpha=alpha)
        others = [
            VariedEstimate(
                choice=choice, estimate=estimate(by[control], by[arm], share=share, alpha=alpha)
            )
            for choice, by in variations.items()
        ]
        others = [other for other in others if other.estimate.diff is not None]
        moves = [_moved(main, other.estimate, tested.control.mean) for other in others]
        expected = None
        if expected_lift is not None:
            expected = band(arms[control], moments, expected_lift, share=share)
        found[arm] = Uncertainty(
            diff=tested.diff,
            statistical=tested.se,
            systematic=max(moves, default=None),
            likelihood=likelihood(tested.diff, tested.se),
            variations=others,
            expected=expected,
        )
    return found


def _moved(main: Estimate, other: Estimate, control: float) -> float:
    """By the lift where there is one: half the window halves a sum, which is no error."""
    if main.lift is not None and other.lift is not None:
        return abs(other.lift - main.lift) * control
    return abs((other.diff or 0) - (main.diff or 0))
