"""Numbers as spreadsheets and people write them."""

from collections.abc import Callable, Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.names import quoted
from armwise.files.tables.cells import AmbiguousCellError, first_where, null_where

DecimalMark = Literal[".", ","]

_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), "1"),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), "0"),
}
_CURRENCY = r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|pln|sek|nok|dkk|kr|zł"
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def _spelling(decimal: str, thousands: str) -> str:
    # The last form is the Indian 12,34,567.
    grouped = (
        rf"[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    )
    return rf"^[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?$"


_WITH_POINT, _WITH_COMMA = _spelling(r"\.", ","), _spelling(",", r"\.")


def parse_numbers(
    cells: pa.ChunkedArray, separator: str | None, mark_nearby: Callable[[], DecimalMark | None]
) -> pa.ChunkedArray:
    """Text as floats, null where it is no number.

    `1.234` and `1,234` are settled by the column's other cells, then by `mark_nearby`, then by
    the file's separator: where the comma is the decimal mark, files are not separated by it.
    """
    if (plain := plain_numbers(cells, separator)) is not None:
        return plain
    distinct = pc.unique(cells)
    values = _parse(pa.chunked_array([distinct]), separator, mark_nearby)
    return values.take(pc.index_in(cells, distinct))


def plain_numbers(cells: pa.ChunkedArray, separator: str | None) -> pa.ChunkedArray | None:
    """Text as floats, if every cell is as a program writes one and can mean nothing else."""
    try:
        # A cast that fails still goes through every cell, and slowly.
        pc.cast(cells[:1000], pa.float64())
        plain = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    if separator in (None, ",") or decimal_mark(cells[:1000]) == ".":
        return plain
    return None if pc.any(pc.match_substring(cells, ".")).as_py() else plain


def decimal_mark(cells: pa.ChunkedArray) -> DecimalMark | None:
    """The decimal mark that these cells prove, if they agree on one."""
    point = pc.match_substring_regex(cells, _WITH_POINT)
    comma = pc.match_substring_regex(cells, _WITH_COMMA)
    proves_point = bool(pc.any(pc.and_not(point, comma)).as_py())
    proves_comma = bool(pc.any(pc.and_not(comma, point)).as_py())
    if proves_point == proves_comma:
        return None
    return "." if proves_point else ","


def proven_mark(column: Iterable[pa.ChunkedArray]) -> DecimalMark | None:
    """The same for a column that comes in parts."""
    marks = {decimal_mark(pc.unique(cells)) for cells in column} - {None}
    return marks.pop() if len(marks) == 1 else None


def _parse(
    cells: pa.ChunkedArray, separator: str | None, mark_nearby: Callable[[], DecimalMark | None]
) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(cells, "NFKC")))
    words = pa.array(_WORDS.values()).take(pc.index_in(text, pa.array(_WORDS)))
    percent = pc.ends_with(text, "%")
    text = _without_symbols(pc.coalesce(words, text), cells)

    point = pc.match_substring_regex(text, _WITH_POINT)
    comma = pc.match_substring_regex(text, _WITH_COMMA)
    either = pc.match_substring_regex(text, _EITHER_MARK)
    if (doubtful := first_where(either)) is not None:
        mark = decimal_mark(text) or mark_nearby() or _usual_mark(text, either, separator)
        if mark is None:
            raise AmbiguousCellError(
                cells[doubtful].as_py(),
                "its mark could be for decimals or for thousands: save the column with no "
                "thousands marks and with other than three decimals",
            )
        point = pc.and_not(point, either) if mark == "," else point

    as_point = pc.replace_substring_regex(text, "[, ']", "")
    as_comma = pc.replace_substring(pc.replace_substring_regex(text, "[. ']", ""), ",", ".")
    plain = null_where(pc.invert(pc.or_(point, comma)), pc.if_else(point, as_point, as_comma))
    return pc.divide(pc.cast(plain, pa.float64()), pc.if_else(percent, 100.0, 1.0))


def _without_symbols(text: pa.ChunkedArray, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    signs = pc.extract_regex(text, rf"(?P<sign>{_CURRENCY})")
    priced = pc.and_(pc.is_valid(signs), pc.match_substring_regex(text, r"\d"))
    signs = null_where(pc.invert(priced), pc.struct_field(signs, "sign"))
    currencies = pc.unique(signs.drop_null())
    if len(currencies) > 1:
        first, second = (cells[pc.index(signs, sign).as_py()].as_py() for sign in currencies[:2])
        raise AmbiguousCellError(
            second, f"an earlier cell is {quoted(first)}: convert the column to one currency"
        )
    for pattern, replacement in (
        ("[−–]", "-"),
        ("’", "'"),
        (r"^\((.*\d.*)\)$", r"-\1"),  # accountants' negative
        (rf"^([+-]?) ?(?:{_CURRENCY}) *", r"\1"),
        (rf" *(?:{_CURRENCY}|%)$", ""),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _usual_mark(
    text: pa.ChunkedArray, either: pa.ChunkedArray, separator: str | None
) -> DecimalMark | None:
    if separator == ";" or pc.any(pc.match_substring(text, ",")).as_py():
        return None
    # Scores printed to three decimals all have the point. Counts under a thousand would not.
    return "." if separator in (None, ",", " ") or pc.all(either).as_py() else None
