"""A report as a reader meets it: a summary, then sections of paragraphs, tables and plots."""

from armwise.render.outline import checks, history, method, metrics, primary, programme, robustness
from armwise.render.outline.blocks import Section
from armwise.render.outline.readings import users
from armwise.results.report import Report

# From what everyone needs to what few do.
_SECTIONS = (
    checks.checks_section,
    programme.holdback_section,
    primary.primary_section,
    programme.dropped_section,
    history.last_week_section,
    history.over_time_section,
    metrics.retention_section,
    metrics.online_section,
    metrics.offline_section,
    robustness.segments_section,
    robustness.uncertainty_section,
    robustness.bought_anyway_section,
    method.left_out_section,
    method.method_section,
)
_BEFORE_ANY_USER = (checks.checks_section, method.method_section)


def sections(report: Report) -> list[Section]:
    """The sections that have something to show, in reading order."""
    built = (build(report) for build in (_SECTIONS if users(report) else _BEFORE_ANY_USER))
    return [section for section in built if section.blocks]
