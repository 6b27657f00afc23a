"""A metric's values and changes, written in its unit."""

from armwise.render import numbers
from armwise.render.outline.readings import alpha
from armwise.render.plots import Axis
from armwise.render.text import shorten
from armwise.results.effects import Estimate
from armwise.results.report import MetricResult, Report

# Lifts beyond these would take too many digits. The sign still tells a slight one from none.
_SLIGHT, _MANIFOLD = 0.00005, 9


def level(report: Report) -> str:
    """The intervals' confidence, such as `95%`."""
    return numbers.exact_percent(1 - alpha(report))


def amount(report: Report, metric: MetricResult, value: float | None) -> str:
    """A value of the metric."""
    if value is None or metric.unit == "share":
        return numbers.percent(value)
    return numbers.number(value) + _suffix(report, metric)


def difference(
    report: Report, metric: MetricResult, value: float | None, signed: bool = True
) -> str:
    """A difference between two values: percentage points for a share."""
    if value is None:
        return numbers.MISSING
    scale = 100 if metric.unit == "share" else 1
    return numbers.number(value * scale, signed) + _suffix(report, metric)


def change_axis(report: Report, metric: MetricResult, relative: bool) -> Axis:
    """An axis of lifts, or of differences in the metric's unit."""
    against = f"against {shorten(report.control, 40)}"
    if relative:
        return Axis(f"Change {against}", lift_tick)
    if metric.unit == "share":
        return Axis(f"Percentage points {against}", lambda value: numbers.exact(value * 100))
    return Axis(f"Difference {against}{_suffix(report, metric).replace(' ', ', in ', 1)}")


def lift(value: float | None) -> str:
    """A relative change: +53.2%, or ×12.2 where a percentage would be hard to take in."""
    if value and value >= _MANIFOLD:
        return f"×{value + 1:.1f}" if value < 99 else f"×{numbers.count(value + 1)}"
    if value and abs(value) < _SLIGHT:
        return "+0.00%" if value > 0 else "−0.00%"
    if value and -1 < value < -0.999:
        return "−99.9%"
    return numbers.percent(value, signed=True)


def lift_tick(value: float) -> str:
    """A round relative change."""
    return numbers.exact_percent(value, signed=True)


def change(report: Report, metric: MetricResult, estimate: Estimate) -> tuple[str, str]:
    """The change and its interval: the lift, or the difference where its interval says more."""
    telling = estimate.lift_ci and (estimate.lift_ci[0] > 0 or estimate.lift_ci[1] < _MANIFOLD)
    if estimate.lift is not None and (telling or not estimate.diff_ci):
        return lift(estimate.lift), numbers.interval(estimate.lift_ci, lift)
    ends = numbers.interval(estimate.diff_ci, lambda end: difference(report, metric, end))
    suffix = _suffix(report, metric)
    return difference(report, metric, estimate.diff), ends.replace(f"{suffix} to ", " to ")


def _suffix(report: Report, metric: MetricResult) -> str:
    unit = {"share": "pp", "ms": "ms", "money": report.currency}.get(metric.unit)
    return f" {unit}" if unit else ""
