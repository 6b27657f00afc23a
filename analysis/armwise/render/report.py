"""A report as a document."""

from armwise.render.document import Document, Lead
from armwise.render.outline.blocks import Block, Facts, Paragraph, note
from armwise.render.outline.summary import summarise
from armwise.render.sections import sections
from armwise.results.report import Report


def report_document(report: Report) -> Document:
    """The verdict, and then every section that has something to show."""
    summary = summarise(report)
    about = [note(summary.context)]
    if report.hypothesis:
        about.append(Paragraph(f"Hypothesis: {report.hypothesis}"))
    why = Paragraph(summary.why, coded=True)
    blocks: list[Block] = [why, *summary.remarks, Facts(summary.facts), *summary.notes]
    lead = Lead(summary.headline, summary.tone, blocks)
    return Document(report.experiment, lead, sections(report), about, named=True)
