"""Names as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

_SPACING = re.compile(r"[\s_.\-\ufeff\u200b]+")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its case and spacing: `User ID`, `user_id` and `userId` are one."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def closest(word: str, choices: Iterable[str], likeness: float = 0.7) -> str | None:
    """The choice of which a word may be a misspelling."""
    folded = {fold(choice): choice for choice in choices}
    matches = difflib.get_close_matches(fold(word), folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown word: the closest choice, or nothing."""
    match = closest(word, choices)
    return f" (did you mean {named(match)}?)" if match else ""


def quoted(value: object) -> str:
    """A user's value for a message: short, on one line, and with no terminal escapes."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def named(name: str) -> str:
    """The name of a column or field for a message."""
    return f"`{quoted(name)[1:-1]}`"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Some names for a message."""
    shown = ", ".join(map(named, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def plural(amount: float, noun: str) -> str:
    """`1 user` or `2,000 users`."""
    return f"{amount:,.12g} {noun}{'' if amount == 1 else 's'}"
