"""The report as one tidy table: a row for each metric and arm, with numbers unrounded."""

from collections.abc import Iterator
from datetime import datetime

from armwise.files.spreadsheet import csv_text
from armwise.render.outline.progress import plan_share
from armwise.render.outline.readings import effect_of, held_back, limited_effect, reading
from armwise.results.effects import Estimate
from armwise.results.report import MetricResult, Report

_Row = dict[str, object]

_ESTIMATE = ("diff", "diff_low", "diff_high", "lift", "lift_low", "lift_high", "p")
# Some readers go by position, so a new column belongs at the end.
COLUMNS = (
    *("experiment", "as_of", "verdict", "metric", "role", "unit", "arm", "control", "n", "mean"),
    *_ESTIMATE,
    *("p_adjusted", "reading"),
    *(f"cuped_{name}" for name in _ESTIMATE),
    "reason",
    *("forecast", "forecast_low", "forecast_high"),
    *("forecast_measured", "forecast_users", "forecast_fitted_to"),
    "limited_mean",
    *(f"limited_{name}" for name in _ESTIMATE),
    "harm_alert",
    *("rule", "plan_share", "last_look", "detectable", "held_back", "withdrawn"),
    *("added", "chance_better", "worth", "worth_low", "worth_high"),
)


def report_csv(report: Report) -> bytes:
    """A blind report has one row for each metric, with no arm. The byte-order mark is for Excel."""
    common = _of_the_test(report)
    rows = (
        common | _of_the_metric(name, metric) | row
        for name, metric in report.metrics.items()
        for row in _rows(report, name, metric)
    )
    cells = ([row.get(column) for column in COLUMNS] for row in rows)
    return csv_text(COLUMNS, cells).encode("utf-8-sig")


def _of_the_test(report: Report) -> _Row:
    decision, outlook = report.decision, report.decision.outlook
    return {
        "experiment": report.experiment,
        "as_of": _time(report.as_of),
        "verdict": decision.verdict,
        "rule": decision.rule,
        "plan_share": plan_share(report),
        "last_look": outlook and _time(outlook.last_look),
        "detectable": outlook and outlook.detectable,
        "held_back": " ".join(held_back(report)),
        "withdrawn": _time(decision.withdrawn),
    }


def _of_the_metric(name: str, metric: MetricResult) -> _Row:
    added = _time(metric.added or None)
    return {"metric": name, "role": metric.role, "unit": metric.unit, "added": added}


def _rows(report: Report, name: str, metric: MetricResult) -> Iterator[_Row]:
    if pooled := metric.pooled:
        yield {"n": pooled.n, "mean": pooled.mean, "reason": pooled.reason}
    alerts = {alert.arm: alert.at for alert in report.decision.harm if alert.metric == name}
    for arm, value in (metric.arms or {}).items():
        effect = effect_of(metric, arm)
        row: _Row = {
            "arm": arm,
            "control": report.control,
            "n": value.n,
            "mean": value.mean,
            **_numbers(effect),
            "p_adjusted": effect.p_adjusted,
            **_numbers(effect.cuped or Estimate(), "cuped_"),
            "reason": value.reason or effect.reason,
            "harm_alert": _time(alerts.get(arm)),
        }
        if arm != report.control:
            row["reading"] = reading(report, metric, arm, effect).words
        if metric.limited and arm in metric.limited.arms:
            row["limited_mean"] = metric.limited.arms[arm].mean
            row |= _numbers(limited_effect(metric, arm), "limited_")
        if name == report.primary and (forecast := report.decision.forecast.get(arm)):
            row |= {
                "forecast": forecast.lift,
                "forecast_low": forecast.lift_ci[0],
                "forecast_high": forecast.lift_ci[1],
                "forecast_measured": forecast.measured,
                "forecast_users": forecast.users,
                "forecast_fitted_to": forecast.fitted_to,
                "chance_better": forecast.chance_better,
            }
        if name == "revenue" and (worth := report.worth.get(arm)) and (gain := worth.gain):
            low, high = gain.revenue_ci
            row |= {"worth": gain.revenue, "worth_low": low, "worth_high": high}
        yield row


def _numbers(estimate: Estimate, prefix: str = "") -> _Row:
    diff_ci, lift_ci = estimate.diff_ci or (None, None), estimate.lift_ci or (None, None)
    values = [estimate.diff, *diff_ci, estimate.lift, *lift_ci, estimate.p]
    return {prefix + name: value for name, value in zip(_ESTIMATE, values, strict=True)}


def _time(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
