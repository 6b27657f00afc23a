"""A column that a caller wants, under any of the names that exports give it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from armwise.files.names import fold

# A header may be written as a comment, and RecBole's has each column's type after its name.
_AROUND_NAME = re.compile(r"^\s*#+(?=\s*\w)|:(token|float)(_seq)?\s*$")


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return fold(_AROUND_NAME.sub("", name))


class Column:
    """Names in order of preference. Letter case and spacing do not matter."""

    def __init__(self, name: str, *others: str) -> None:
        self.name = name
        self.names = tuple(dict.fromkeys((name, *others)))

    def also(self, *names: str) -> "Column":
        """The same column under more names."""
        return Column(*self.names, *names)

    def matches(self, header: Sequence[str]) -> list[str]:
        """The header's names that fit best. More than one means that it is ambiguous."""
        folded = list(map(_key, header))
        for name in self.names:
            wanted = _key(name)
            if found := [cell for cell, key in zip(header, folded, strict=True) if key == wanted]:
                return [cell for cell in found if cell == name] or found
        return []


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller needs, and the others that it uses (None for any)."""

    needs: Sequence[Column]
    optional: Sequence[Column] | None = None
    # These may stay dictionaries of text, where the source stores them so.
    encoded: Sequence[Column] = ()

    def encoded_among(self, header: Sequence[str]) -> list[str]:
        """The names that need not be decoded."""
        return [name for column in self.encoded for name in column.matches(header)]

    def among(self, header: Sequence[str]) -> list[str]:
        """The names worth loading. All are, where a message will have to list them."""
        if self.optional is None or not all(column.matches(header) for column in self.needs):
            return list(header)
        used = {name for column in (*self.needs, *self.optional) for name in column.matches(header)}
        return [name for name in header if name in used]


USER = Column(
    "user", "user_id", "uid", "customer_id", "customer", "visitor_id", "member_id", "distinct_id"
)
ITEM = Column(
    "item", "item_id", "iid", "movie_id", "movie", "product_id", "product", "sku", "article_id"
)
TIME = Column("time", "timestamp", "event_time", "event_timestamp", "datetime", "ts", "date")
