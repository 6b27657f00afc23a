"""The terminal's plain style, in which users' text is never markup."""

import os
import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from armwise.render.text import plain

COLOURS: dict[str | None, str] = {"good": "green", "bad": "red", "warn": "yellow"}
_PIPED_WIDTH = 100


def make_console() -> Console:
    """A console on standard output. A pipe gets a fixed width and no colour."""
    sized = sys.stdout.isatty() or "COLUMNS" in os.environ
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sized else _PIPED_WIDTH
    )


def cell(text: str, style: str = "") -> Text:
    """Text that is shown as it is."""
    return Text(plain(text), style=style)


def new_table(*headers: str) -> Table:
    """A table whose first column holds words, and the others numbers.

    A cell that does not fit folds: a number cut short would read as another number.
    """
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for place, header in enumerate(headers):
        table.add_column(cell(header), justify="right" if place else "left", overflow="fold")
    return table
