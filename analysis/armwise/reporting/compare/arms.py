"""Which arm each row of a table is in."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from armwise.errors import InputError
from armwise.files.names import listed, named, quoted, suggest
from armwise.files.placeholders import is_placeholder
from armwise.files.tables import Table
from armwise.files.tables.tidy import TOTAL_LABEL
from armwise.model.definition import MAX_ARMS
from armwise.reporting.compare.findings import counted
from armwise.results.report import Check

Codes = NDArray[np.unsignedinteger]

NO_ARM = -1
# An arm this much smaller than the largest is more likely a slip: of a few users, or of any number.
_FEW_USERS, _STRAY_SHARE_OF_FEW, _STRAY_SHARE = 5, 0.1, 0.001
# These stand for a missing value, but people also call the arm that gets nothing so.
_NO_TREATMENT = ("none", "-")


@dataclass(frozen=True)
class Arms:
    """The arms, the control first. `of_row` holds an index into `names`, or NO_ARM."""

    names: list[str]
    of_row: NDArray[np.int8]
    # Each arm's planned share of users, where weights were given.
    shares: dict[str, float] | None
    # Of each arm, the commonest first.
    spellings: list[list[str]]


def read_arms(
    table: Table,
    column: str,
    control: str,
    weights: Mapping[str, float] | None,
    has_data: NDArray[np.bool_],
) -> Arms:
    """Spellings that differ only by case, spaces or a full stop are one arm, named as most are.

    A text that stands only in rows without `has_data`, as in a row of units, is no arm. Nor is a
    placeholder, unless it is the control or has a weight.
    """
    texts, codes = _encoded(table, column)
    given = {_key(name): name for name in (control, *(weights or ()))}
    rows = _counts(codes, len(texts))
    with_data = rows > _counts(codes[~has_data], len(texts))
    spellings = _spellings(texts, rows.tolist(), with_data, given)
    if len(spellings) > MAX_ARMS:
        raise InputError(
            f"{named(column)} has {len(spellings):,} different values, and a test has at most "
            f"{MAX_ARMS} arms: give the column that holds each user's arm"
        )
    names = {key: texts[0].strip() for key, texts in sorted(spellings.items())}
    if _key(control) not in names:
        found = list(names.values())
        raise InputError(
            f"the control {quoted(control)} is not in {named(column)}{suggest(control, found)}: "
            f"its arms are {listed(found) or 'all blank'}"
        )
    names = {key: names.get(key, name) for key, name in given.items()} | names
    if len(names) < 2:
        others = [text for text in texts if text and _key(text) not in names]
        raise InputError(
            f"{named(column)} holds only the control, so there is nothing to compare"
            + (f": if {listed(others)} is an arm, name it in --weights" if others else "")
        )

    index = {text: at for at, key in enumerate(names) for text in spellings.get(key, ())}
    of_row = np.array([index.get(text, NO_ARM) for text in texts], np.int8)[codes]
    shares = None if weights is None else _shares(weights, names, table, of_row)
    return Arms(list(names.values()), of_row, shares, list(spellings.values()))


def rough_arms(head: Table, column: str) -> NDArray[np.int8]:
    """As `Arms.of_row`, for a table's first rows, in which an arm may not have come up yet."""
    texts, codes = _encoded(head, column)
    missing, places = is_placeholder(pa.array([None, *texts[1:]], pa.string())), dict[str, int]()
    arms = np.array([places.setdefault(_key(text), len(places)) for text in texts])
    return np.where(missing | (arms > MAX_ARMS), NO_ARM, arms).astype(np.int8)[codes]


def check_names(table: Table, arms: Arms, arm_of_user: NDArray[np.int8]) -> Check:
    """Names the spellings that were joined, and the arms too small to have been meant."""
    users = [np.count_nonzero(arm_of_user == at) for at in range(len(arms.names))]
    doubts = [
        f"{quoted(other)} is taken as {quoted(texts[0].strip())}"
        for texts in arms.spellings
        for other in texts[1:]
    ]
    for at, name in enumerate(arms.names):
        is_planned = arms.shares is not None and arms.shares[name] > 0
        of_few = users[at] <= _FEW_USERS and users[at] <= _STRAY_SHARE_OF_FEW * max(users)
        is_alone = users[at] == 1 and max(users) >= _FEW_USERS
        is_stray = of_few or is_alone or (not is_planned and users[at] < _STRAY_SHARE * max(users))
        if is_stray and (rows := arms.of_row == at).any():
            doubts.append(
                f"{quoted(name)} is kept as an arm but is very rare, "
                f"first in {table.where(int(np.argmax(rows)))}"
            )
    return counted(
        len(doubts),
        doubts,
        found="Arm names in doubt",
        clean="Each arm has one spelling.",
        advice="Give each arm one name in the table.",
    )


def _key(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".,;:")


def _encoded(table: Table, column: str) -> tuple[list[str], Codes]:
    """The column's different texts, and which of them each row holds. The first text is blank."""
    cells = table.cells(column)
    if not pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array([table.text(column).dictionary_encode().combine_chunks()])
    places, codes = {"": 0}, []
    for chunk in cells.chunks:
        own = [places.setdefault(text, len(places)) for text in (*chunk.dictionary.to_pylist(), "")]
        lookup = np.array(own, np.min_scalar_type(len(places)))
        codes.append(lookup.take(chunk.indices.fill_null(len(own) - 1)))
    return list(places), np.concatenate(codes)


def _counts(codes: Codes, size: int) -> NDArray[np.intp]:
    """Unlike `np.bincount`, this makes no wider copy of the codes."""
    found, counts = pc.value_counts(pa.array(codes)).flatten()
    result = np.zeros(size, np.intp)
    result[np.asarray(found)] = counts
    return result


def _spellings(
    texts: list[str], rows: list[int], with_data: NDArray[np.bool_], given: Mapping[str, str]
) -> dict[str, list[str]]:
    places: dict[str, list[int]] = {}
    for at in sorted(range(len(texts)), key=lambda at: (-rows[at], texts[at])):
        places.setdefault(_key(texts[at]), []).append(at)
    places.pop("", None)
    missing = is_placeholder(pa.array(texts))
    arms = set(given)
    for key, (commonest, *others) in places.items():
        is_total = rows[commonest] == 1 and re.match(TOTAL_LABEL, texts[commonest])
        if with_data[[commonest, *others]].any() and not (missing[commonest] or is_total):
            arms.add(key)
    if len(arms) == 1 and len(untreated := (places.keys() & _NO_TREATMENT) - arms) == 1:
        arms |= untreated
    return {key: [texts[at] for at in ats] for key, ats in places.items() if key in arms}


def _shares(
    weights: Mapping[str, float], names: Mapping[str, str], table: Table, of_row: NDArray[np.int8]
) -> dict[str, float]:
    by_key = {_key(name): weight for name, weight in weights.items()}
    if len(by_key) < len(weights):
        raise InputError("the weights name an arm twice")
    for at, (key, name) in enumerate(names.items()):
        if key not in by_key:
            raise InputError(
                f"the weights leave out the arm {quoted(name)} "
                f"({table.where(int(np.argmax(of_row == at)))}): give every arm a weight"
            )
        if not (math.isfinite(by_key[key]) and by_key[key] >= 0):
            raise InputError(f"the weight of {quoted(name)} is {by_key[key]}: give 0 or more")
    if not by_key[next(iter(names))]:
        raise InputError("the control's weight is 0, so no arm could be compared with it")
    return {name: by_key[key] / sum(by_key.values()) for key, name in names.items()}
