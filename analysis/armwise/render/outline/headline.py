"""The one figure that every view leads with: the forecast, or else the effect that was judged."""

from dataclasses import dataclass

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.readings import contenders, has_verdict, held_back, judged_estimate
from armwise.results.decision import Forecast
from armwise.results.effects import Estimate
from armwise.results.report import Holdback, MetricResult, Report

WHY_SHRUNK = (
    "A forecast is nearer to zero than the measured lift, because most changes do little and a "
    "large result is partly luck."
)


@dataclass(frozen=True)
class Headline:
    """An arm's change in the primary metric, in words and as the estimate to draw."""

    arm: str
    change: str
    interval: str
    estimate: Estimate
    forecast: Forecast | None = None


def headline(report: Report) -> Headline | None:
    """Of the arm that ships, or else the best one. There is none until a verdict stands."""
    decision, primary = report.decision, report.metrics.get(report.primary)
    if primary and report.holdback and decision.verdict != "invalid":
        return _of_holdback(report, primary, report.holdback)
    if primary is None or report.blind or not has_verdict(report) or held_back(report):
        return None
    forecasts, arms = ranked_forecasts(report), contenders(report)
    arm = decision.arm or next(iter(forecasts), arms[0] if len(arms) == 1 else None)
    if arm is None:
        return None
    if forecast := forecasts.get(arm):
        drawn = Estimate(lift=forecast.lift, lift_ci=forecast.lift_ci)
        return Headline(arm, *forecast_terms(forecast), drawn, forecast)
    judged = judged_estimate(report, arm) or Estimate()
    if judged.diff is None or (decision.verdict == "inconclusive" and judged.diff_ci is None):
        return None
    change, ends = units.change(report, primary, judged)
    return Headline(arm, change, ends if judged.diff_ci else "", judged)


def _of_holdback(report: Report, primary: MetricResult, holdback: Holdback) -> Headline | None:
    total = holdback.total.metrics.get(report.primary)
    if total is None or total.effect.diff_ci is None:
        return None
    return Headline(
        contenders(report)[0], *units.change(report, primary, total.effect), total.effect
    )


def ranked_forecasts(report: Report) -> dict[str, Forecast]:
    """By arm: the one that ships, then from best to worst."""
    decision, primary = report.decision, report.metrics.get(report.primary)
    sign = -1 if primary and primary.better == "lower" else 1
    found = decision.forecast
    order = sorted(found, key=lambda arm: (arm != decision.arm, -sign * found[arm].lift))
    return {arm: found[arm] for arm in order}


def forecast_terms(forecast: Forecast) -> tuple[str, str]:
    """The lift to expect, and its interval."""
    return units.lift(forecast.lift), numbers.interval(forecast.lift_ci, units.lift)


def forecast_in_brief(forecast: Forecast) -> str:
    """To stand under the figure in a list of experiments."""
    tests = plural(forecast.fitted_to, "test")
    prior = f"a prior fitted to {tests}" if forecast.fitted_to else "the built-in prior"
    return f"forecast from a measured {units.lift(forecast.measured)} and {prior}"


def forecast_explained(report: Report, forecast: Forecast) -> str:
    """Why it is not the measured lift, and where the prior comes from."""
    prior = (
        f"a prior that was fitted to {plural(forecast.fitted_to, 'finished test')} of this service"
        if forecast.fitted_to
        else "a built-in prior, which was not fitted to your own tests"
    )
    said = f"{WHY_SHRUNK} How much nearer follows from {prior}."
    low, high = forecast.lift_ci
    if report.decision.verdict == "ship" and low < 0 < high:
        said += " With this few users its range even holds zero; the verdict uses no prior."
    return said
