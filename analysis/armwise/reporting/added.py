"""Marks the metrics and segments that were added after the start."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from armwise.metrics.catalogue import RANKING_MEASURES
from armwise.model.experiment import Experiment
from armwise.model.plan import ITEM_METRICS, Plan
from armwise.model.shared_metrics import shared_metrics_in
from armwise.results.report import MetricResult, Report


def with_added_marked(report: Report, experiment: Experiment) -> Report:
    """The report, with the moment at which each was added or last changed."""
    if (start := experiment.in_effect_since) is None:
        return report
    edits, shared = experiment.plan_edits, shared_metrics_in(experiment)

    def changed(part: Callable[[Plan], object]) -> datetime | None:
        """None if it is as it was at the start."""
        present = part(experiment.plan)
        if not edits or part(edits[0][1]) == present:
            return None
        return max(at for at, until_then in edits if part(until_then) != present)

    def marked(results: Mapping[str, MetricResult]) -> dict[str, MetricResult]:
        found = dict(results)
        for name, result in results.items():
            moments = [changed(partial(_what_defines, name))]
            if name in shared and shared[name].changed > start:
                moments.append(shared[name].changed)
            if at := max(filter(None, moments), default=None):
                found[name] = replace(result, added=at)
        return found

    segments = {name: changed(partial(_has_segment, name)) for name in experiment.plan.segments}
    return replace(
        report,
        metrics=marked(report.metrics),
        breakdowns={
            by: {value: marked(results) for value, results in breakdown.items()}
            for by, breakdown in report.breakdowns.items()
        },
        segments_added={name: at for name, at in segments.items() if at},
    )


def _what_defines(metric: str, plan: Plan) -> object:
    if metric in plan.metrics:
        return plan.metrics[metric]
    if metric in ("coverage", "gini"):
        return plan.catalogue_size
    if "@" in metric and metric.partition("@")[0] in RANKING_MEASURES:
        return plan.liked, plan.cutoff
    return plan.liked if metric in ITEM_METRICS else None


def _has_segment(name: str, plan: Plan) -> bool:
    return name in plan.segments
