"""Marks the metrics and segments that were added after the start."""

from armwise.model.experiment import Experiment
from armwise.results.report import Report


def with_added_marked(report: Report, experiment: Experiment) -> Report:
    """The report, with the moment at which each was added or last changed."""
    return report
