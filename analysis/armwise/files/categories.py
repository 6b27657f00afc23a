"""Finds an item's one category in a cell that may list several."""

import ast
import json
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

_NONE = "(no genres listed)"
_LEVEL = ">"
# WooCommerce writes a comma that is part of a name as `\,`.
_COMMA = re.compile(r"(?<!\\),")
# A list or tuple as pandas and NumPy write it, up to the end of its first text.
_PYTHON_LIST = re.compile(r"""[\[(]\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*").*[\])]""", re.DOTALL)


def first_categories(cells: pa.ChunkedArray, column: str) -> tuple[pa.ChunkedArray, list[str]]:
    """The first category in each cell, and notes on how the column was read."""
    distinct = pc.unique(cells.drop_null())
    texts = [text.strip() for text in distinct.to_pylist()]
    firsts, notes = [_first_listed(text) for text in texts], []
    plain = [text for text, first in zip(texts, firsts, strict=True) if first is None]
    if has_lists := len(plain) < len(texts):
        notes.append(f"Where `{column}` lists several, the first is the item's category.")
    example = next(filter(_COMMA.search, plain), None)
    by_commas = bool(example) and not has_lists and _commas_separate(plain)
    if by_commas:
        notes.append(
            f"Commas in `{column}`, as in {example!r}, are taken to separate categories, and the "
            r"first is the item's. Write a comma that is part of a name as `\,`."
        )
    elif example:
        notes.append(
            f"Commas in `{column}`, as in {example!r}, are taken to be part of one category's "
            "name. To list several, separate them with `|`."
        )
    found = []
    for text, first in zip(texts, firsts, strict=True):
        whole = _COMMA.split(text)[0] if by_commas else text
        name = (whole if first is None else first).replace(r"\,", ",").strip()
        found.append(name if name not in ("", _NONE) else None)
    return pa.chunked_array([found], pa.string()).take(pc.index_in(cells, distinct)), notes


def _first_listed(text: str) -> str | None:
    """None unless the text is a list beyond doubt, or an object. Blank for an empty list."""
    try:
        if text.startswith(("[", "{")):
            values = json.loads(text)
            first = (values or [None])[0] if isinstance(values, list) else values
            first = first.get("name", first) if isinstance(first, dict) else first
            if first is None:
                return ""
            return first if isinstance(first, str) else json.dumps(first)
    except (ValueError, RecursionError):
        pass
    if quoted := _PYTHON_LIST.fullmatch(text):
        try:
            return str(ast.literal_eval(quoted[1]))
        except (ValueError, SyntaxError):
            return quoted[1][1:-1]
    if re.fullmatch(r"\[[^\[\]]*\]", text):
        return text[1:-1].split(",")[0]
    return text.split("|")[0] if "|" in text else None


def _commas_separate(texts: Collection[str]) -> bool:
    """Whether most commas have a name beside them that also stands alone, or beside another.

    The halves of one name, such as "Health, Beauty & Care", only ever come together.
    """
    split = [_COMMA.split(text) for text in texts]
    alone = {name.strip() for parts in split if len(parts) == 1 for name in parts[0].split(_LEVEL)}
    pairs = {
        (left.split(_LEVEL)[-1].strip(), right.split(_LEVEL)[0].strip())
        for parts in split
        for left, right in pairwise(parts)
    }
    lefts, rights = Counter(left for left, _ in pairs), Counter(right for _, right in pairs)
    free = sum(a in alone or b in alone or lefts[a] > 1 or rights[b] > 1 for a, b in pairs)
    return 2 * free > len(pairs)
