"""The report as HTML."""

from markupsafe import Markup

from armwise.render.printers.html import html_body, html_page
from armwise.render.report import report_document
from armwise.results.report import Report


def report_body(report: Report) -> Markup:
    """Everything under the title, for a page that links `pages.STYLESHEET`."""
    return html_body(report_document(report))


def report_page(report: Report) -> str:
    """One file that loads nothing else, to be mailed or printed."""
    return html_page(report_document(report))
