"""Lists and objects inside one cell."""

import ast
import re
from collections.abc import Iterable
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError

_QUOTED = re.compile(r"""'([^'\\]*)'|"([^"\\]*)\"""")


def list_separator(column: Iterable[pa.ChunkedArray]) -> str | None:
    """What stands between the values of a column's plain lists. None stands for spaces."""
    found = set()
    for cells in column:
        plain = cells.filter(pc.invert(pc.starts_with(cells, "[")))
        found |= {mark for mark in "|;," if pc.any(pc.match_substring(plain, mark)).as_py()}
    return next((mark for mark in "|;," if mark in found), None)


def parse_list(cell: str, separator: str | None, *, of_numbers: bool) -> Any:
    """A list from JSON, from how Python or PostgreSQL print one, or from separated values."""
    if cell[0] + cell[-1] in ("[]", "{}"):
        try:
            return msgspec.json.decode(cell, type=list)
        except (msgspec.DecodeError, RecursionError):
            values = _printed_list(cell[1:-1])
    elif cell[0] == "[":
        raise InputError("is a list that is not closed")
    else:
        values = [value.strip() for value in cell.removesuffix(separator or " ").split(separator)]
    if not of_numbers:
        return values
    try:
        return [float(value.replace(",", ".")) for value in values]
    except ValueError:
        raise InputError("is not a list of numbers") from None


def parse_object(cell: str) -> Any:
    """An object, or a list of them, from JSON or from how Python prints one."""
    try:
        return msgspec.json.decode(cell)
    except (msgspec.DecodeError, RecursionError):
        pass
    try:
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(cell)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise InputError("is not JSON") from None


def _printed_list(inside: str) -> list[str]:
    if _QUOTED.search(inside):
        if _QUOTED.sub("", inside).strip(", \r\n"):
            raise InputError("is not a JSON list")
        return [single or double for single, double in _QUOTED.findall(inside)]
    values = [value.strip() for value in inside.split("," if "," in inside else None)]
    if "..." in values:
        raise InputError("is a list that was shortened for display")
    return values
