"""The report as HTML, with no script and no style attribute."""

from markupsafe import Markup

from armwise.render.outline.summary import summarise
from armwise.render.pages import render_template
from armwise.render.sections import sections
from armwise.results.report import Report


def report_body(report: Report) -> Markup:
    """Everything under the title, for a page that links `pages.STYLESHEET`."""
    summary = summarise(report)
    return Markup(render_template("report/body.html", summary=summary, sections=sections(report)))


def report_page(report: Report) -> str:
    """One file that loads nothing else, to be mailed or printed."""
    body, summary = report_body(report), summarise(report)
    return render_template("report/page.html", report=report, summary=summary, body=body)
