"""Writing CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from armwise.files.text import FilePath

# Text that a spreadsheet would run as a formula, or whose outer spaces a reader would trim.
# Earlier apostrophes are part of the pattern, so that taking one off always restores the text.
_FORMULA = r"'*[=+\-@ \t\r\n]|(?s:.*)[ \t\r\n]$"
# Text that a spreadsheet would rewrite as a number or a date: 007, 1e3, 3-4, 16 digits.
_REWRITTEN = r"(?:0[0-9]+|[0-9]{12,}|[0-9]+(?:[.,/:eE+\-]+[0-9]+)+)$"
# Readers take an apostrophe off the text that this matches.
GUARDED = f"{_FORMULA}|'*{_REWRITTEN}"
NEEDS_GUARD = f"{_FORMULA}|'+{_REWRITTEN}"

_needs_guard = re.compile(NEEDS_GUARD).match
_needs_guard_to_return = re.compile(GUARDED).match


def csv_lines(rows: Iterable[Sequence[object]], *, comes_back: bool = False) -> str:
    """Rows as CSV. Text that could be a formula gets an apostrophe, and None is empty.

    In a sheet that `comes_back` after editing, so do the ids that a spreadsheet would rewrite.
    """
    needs_guard = _needs_guard_to_return if comes_back else _needs_guard
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and needs_guard(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def csv_text(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, comes_back: bool = False
) -> str:
    """A whole table as CSV."""
    return csv_lines([header]) + csv_lines(rows, comes_back=comes_back)


def write_csv(
    path: FilePath,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    comes_back: bool = False,
) -> None:
    """Save a table with a byte-order mark, without which Excel garbles accents."""
    text = csv_text(header, rows, comes_back=comes_back)
    Path(path).write_text(text, encoding="utf-8-sig", newline="")
