"""A document as HTML, with no script and no style attribute."""

from markupsafe import Markup

from armwise.render.document import Document
from armwise.render.pages import render_template


def html_body(document: Document) -> Markup:
    """Everything under the title, for a page that links `pages.STYLESHEET`."""
    sections = [section for section in document.sections if section.blocks]
    return Markup(render_template("document/body.html", lead=document.lead, sections=sections))


def html_page(document: Document) -> str:
    """One file that loads nothing else."""
    return render_template("document/page.html", document=document, body=html_body(document))
