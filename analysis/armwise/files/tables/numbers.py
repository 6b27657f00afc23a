"""Numbers as spreadsheets and people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from armwise.files.names import quoted
from armwise.files.tables.cells import AmbiguousCellError

_WORDS = dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), "1")
_WORDS |= dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), "0")
_CURRENCY = r"[a-z]{0,2}[$¢-¥฿₠-₿]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|pln|sek|nok|dkk|kr|zł"
# Brackets are the accountants' minus.
_AMOUNT = re.compile(rf"(\()?([+-]?) ?({_CURRENCY})? *(.*?\d[.,]?) *({_CURRENCY}|%)?(?(1)\))")
# The last way of grouping is the Indian 12,34,567.
_GROUPED = r"[1-9]\d{0,2}([T ']\d{3})+|[1-9]\d?(T\d\d)+T\d{3}"
_NUMBER = rf"[+-]?((\d+|{_GROUPED})(D\d*)?|D\d+)(e[+-]?\d+)?"
# By the decimal mark.
_FORMS = {
    mark: re.compile(_NUMBER.replace("D", rf"\{mark}").replace("T", rf"\{thousands}"), re.ASCII)
    for mark, thousands in (".,", ",.")
}


def parse_numbers(
    cells: pa.ChunkedArray, separator: str | None, mark_nearby: Callable[[], str | None]
) -> pa.ChunkedArray:
    """Text as floats, null where it is no number.

    `1.234` and `1,234` are settled by `mark_nearby`, then by the file's separator: where the comma
    is the decimal mark, files are not separated by it.
    """
    if (plain := plain_numbers(cells, separator)) is not None:
        return plain
    if pc.all(pc.match_substring_regex(cells, r"^-?\d+(,\d\d?)?$")).as_py():
        return pc.cast(pc.replace_substring(cells, ",", "."), pa.float64())
    distinct = pc.unique(cells).drop_null()
    texts = distinct.to_pylist()
    read = [_readings(text) for text in texts]
    currencies = list({unit: t for t, (_, unit) in zip(texts, read, strict=True) if unit}.values())
    if len(currencies) > 1:
        advice = f"another cell is {quoted(currencies[0])}: convert the column to one currency"
        raise AmbiguousCellError(currencies[1], advice)
    mark = "."
    if either := [t for t, (found, _) in zip(texts, read, strict=True) if _differ(found)]:
        # Scores printed to three decimals all have the point. Counts under a thousand would not.
        is_point = separator in (None, ",", " ") or (separator != ";" and either == texts)
        mark = mark_nearby() or ("." if is_point and "," not in "".join(texts) else "")
    if not mark:
        advice = "save the column with no thousands marks and with other than three decimals"
        raise AmbiguousCellError(
            either[0], f"its mark could be for decimals or thousands: {advice}"
        )
    values = [found.get(mark, next(iter(found.values()), None)) for found, _ in read]
    return pa.chunked_array([values], pa.float64()).take(pc.index_in(cells, distinct))


def plain_numbers(cells: pa.ChunkedArray, separator: str | None) -> pa.ChunkedArray | None:
    """Text as floats, if every cell is as a program writes one and can mean nothing else."""
    try:
        # A cast that fails still goes through every cell, and slowly.
        pc.cast(cells[:1000], pa.float64())
        plain = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    if separator in (None, ",") or not pc.any(pc.match_substring(cells, ".")).as_py():
        return plain
    return plain if decimal_mark([cells[:100]]) == "." else None


def decimal_mark(column: Iterable[pa.ChunkedArray]) -> str | None:
    """The decimal mark that some cells prove, if they agree on one."""
    for cells in column:
        read = (_readings(text)[0] for text in pc.unique(cells).drop_null().to_pylist())
        if marks := {mark for found in read if len(found) == 1 for mark in found}:
            return marks.pop() if len(marks) == 1 else None
    return None


@lru_cache(maxsize=100_000)
def _readings(cell: str) -> tuple[dict[str, float], str | None]:
    """A cell's value under each decimal mark that fits it, and its currency."""
    text = (
        unicodedata.normalize("NFKC", cell).lower().strip().translate(str.maketrans("−–’", "--'"))
    )
    if not (match := _AMOUNT.fullmatch(_WORDS.get(text, text))):
        return {}, None
    bracket, sign, before, digits, after = match.groups()
    scale = (-1 if bracket else 1) * (100 if after == "%" else 1)
    found = {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", sign + digits).replace(",", ".")) / scale
        for mark, form in _FORMS.items()
        if form.fullmatch(sign + digits)
    }
    return found, (before or (after if after != "%" else None)) if found else None


def _differ(readings: dict[str, float]) -> bool:
    return len(set(readings.values())) > 1
