"""The report as Markdown."""

from armwise.render.printers.markdown import markdown_text
from armwise.render.report import report_document
from armwise.results.report import Report


def report_markdown(report: Report) -> str:
    """The page without its plots, for a wiki or a ticket."""
    return markdown_text(report_document(report))
