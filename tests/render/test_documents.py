"""One document, and one printer for each format."""

import io
import re
import sys

import pytest
from rich.console import Console

from armwise.render import sections
from armwise.render.document import Document, Lead
from armwise.render.html import report_body
from armwise.render.outline.blocks import Cell, Paragraph, Section, TableBlock
from armwise.render.printers.html import html_page
from armwise.render.printers.markdown import markdown_text
from armwise.render.printers.terminal import print_document
from tests.render import courses
from tests.render.views import Parsed, every_view

NEW_SECTION = """
from armwise.render.outline.blocks import *

ORDER = 105


def section(report):
    table = TableBlock(["Kind", "Seen"], [[Cell("gannets", "at sea"), Cell("1,234", "or so")]], [1])
    figure = Figure("", "", instead=["A flock."])
    group = Group("By the shore", [Columns([table]), Facts([Fact("Nests", "56")])], folded=True)
    return Section("birds", "Birds", [Paragraph(f"Seen in {report.experiment}."), figure, group])
"""


@pytest.fixture
def new_section(tmp_path, monkeypatch):
    (tmp_path / "birds.py").write_text(NEW_SECTION)
    monkeypatch.setattr(sections, "__path__", [*sections.__path__, str(tmp_path)])
    yield
    sys.modules.pop(f"{sections.__name__}.birds", None)


def printed(document, width=80):
    console = Console(file=io.StringIO(), width=width)
    print_document(document, console)
    return console.file.getvalue()


def of_table(table):
    return Document("Title", Lead("Headline", blocks=[table]))


def test_a_new_report_section_is_one_file(new_section):
    report = courses.first_week()
    in_the_console = Parsed(report_body(report)).text
    for view in [*every_view(report), in_the_console]:
        own = view[view.index("Birds") : view.index("All metrics")]
        for words in ("Seen in feed.", "By the shore", "gannets", "at sea", "1,234", "or so", "56"):
            assert words in own
        assert view.index("Checks") < view.index("Birds")


def test_only_the_terminal_takes_a_sections_brief_form():
    parts = [
        Section("one", "Short", [Paragraph("In full.")], brief=[Paragraph("Briefly.")]),
        Section("two", "Detail", [Paragraph("For the page.")], brief=()),
        Section("three", "Empty", gist="nothing"),
    ]
    document = Document("Title", Lead("Headline"), parts)
    assert printed(document) == "Headline\n\nShort\nBriefly.\n"
    for view in (html_page(document), markdown_text(document)):
        assert "In full." in view
        assert "For the page." in view
        assert not {"Briefly", "Empty"} & set(re.findall(r"\w+", view))


@pytest.mark.parametrize("width", [40, 61, 80, 200])
@pytest.mark.parametrize("columns", [1, 3, 4, 12])
def test_a_table_fits_any_terminal_with_every_number_whole(width, columns):
    values = [[f"−{row}.5% to +{column},000%" for column in range(columns)] for row in range(3)]
    names = ["short", "a name of a good many words that has to wrap", "W" * 100]
    rows = [[Cell(name), *map(Cell, own)] for name, own in zip(names, values, strict=True)]
    titles = ["Name", *["A long title of a column"] * columns]
    shown = printed(of_table(TableBlock(titles, rows, range(1, columns + 1))), width)
    assert max(map(len, shown.splitlines())) <= width
    assert all(value in shown for own in values for value in own)
    assert shown.count("W") % 100 == 0 < shown.count("W")


def test_an_interval_gets_a_column_of_its_own_in_a_terminal():
    rows = [[Cell("ctr", "Its meaning", brief="ctr"), Cell("+5%", "+1% to +9%")]]
    shown = printed(of_table(TableBlock(["Metric", "Change (95% interval)"], rows, [1])))
    titles, _, row = shown.splitlines()[1:]
    assert (titles, row) == ("Metric  Change  95% interval", "ctr        +5%    +1% to +9%")
