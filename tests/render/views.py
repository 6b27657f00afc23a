"""A report's views as plain text."""

import csv
import io
from html.parser import HTMLParser

from rich.console import Console

from armwise.render.html import report_page
from armwise.render.index import index_page
from armwise.render.markdown import report_markdown
from armwise.render.spreadsheet import report_csv
from armwise.render.terminal import print_report


class Parsed(HTMLParser):
    """The tags, attribute names and visible text of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._text = [], set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self._text).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        if self.tags[-1:] != ["style"]:
            self._text.append(data)


def terminal(report, width=80):
    console = Console(file=io.StringIO(), width=width)
    print_report(report, console)
    return console.file.getvalue()


def page_text(report):
    return Parsed(report_page(report)).text


def index_text(report):
    return Parsed(index_page([report], {report.experiment: "one"}, {}, None)).text


def csv_rows(report):
    """By metric and arm."""
    rows = csv.DictReader(io.StringIO(report_csv(report).decode("utf-8-sig")))
    return {(row["metric"], row["arm"]): row for row in rows}


def every_view(report):
    """Terminal, page and Markdown, each with its lines joined."""
    views = terminal(report), page_text(report), report_markdown(report).replace("\\", "")
    return [" ".join(view.split()) for view in views]
