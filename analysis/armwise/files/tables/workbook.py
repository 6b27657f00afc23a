"""The table in a spreadsheet file."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from armwise.errors import InputError
from armwise.files.names import listed, quoted
from armwise.files.problems import EmptyFileError
from armwise.files.tables.cells import cell_text, text_column
from armwise.files.tables.column import Column
from armwise.files.tables.layout import HEAD_ROWS, best_header
from armwise.files.tables.table import Table
from armwise.files.text import FilePath


def read_workbook(path: FilePath, needs: Sequence[Column]) -> Table:
    """The sheet that has the needed columns."""
    sheets = _sheets(path)
    fits = {t: fit for t, rows in sheets.items() if (fit := best_header(rows[:HEAD_ROWS], needs))}
    if not fits:
        raise EmptyFileError(f"{path} is empty")
    complete = [title for title, fit in fits.items() if fit.needed_columns == len(needs)]
    if needs and len(complete) > 1:
        raise InputError(
            f"{path} has these columns in the sheets {listed(complete)}: "
            "save the one that you mean as a file of its own"
        )
    title = max(fits, key=lambda title: fits[title].needed_columns)
    header = -fits[title].minus_row
    names, *rows = sheets[title][header:]
    columns = [text_column(row[index] for row in rows) for index in range(len(names))]
    return Table(
        name=str(path),
        arrow=pa.table(columns, names=names),
        positions=range(header + 2, header + 2 + len(rows)),
        unit="row" if len(sheets) == 1 else f"sheet {quoted(title)}, row",
    )


def _sheets(path: FilePath) -> dict[str, list[list[str]]]:
    try:
        with Path(path).open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheets = (
            workbook.get_sheet_by_name(n, load_merged_cells=False) for n in workbook.sheet_names
        )
        # By default an error such as #DIV/0! would come as an empty cell.
        found = {s.name: s.to_python(skip_empty_area=False, preserve_errors=True) for s in sheets}
    except CalamineError as error:
        raise InputError(
            f"{path} is no workbook that can be opened ({error}): "
            "unzip it if it is an archive, or save it again as xlsx without a password"
        ) from None
    return {title: [list(map(_text, row)) for row in rows] for title, rows in found.items()}


def _text(cell: object) -> str:
    return cell_text(cell.value if isinstance(cell, CellError) else cell) or ""
