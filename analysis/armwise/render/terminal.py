"""The report in a terminal."""

from rich.console import Console

from armwise.render.printers.terminal import print_document
from armwise.render.report import report_document
from armwise.results.report import Report


def print_report(report: Report, console: Console | None = None) -> None:
    """Print a report that fits 80 columns and needs no colour."""
    print_document(report_document(report), console)
