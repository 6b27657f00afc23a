"""What the service says of its catalogue."""

from datetime import datetime

import msgspec


class CatalogueSummary(msgspec.Struct, frozen=True, kw_only=True):
    """How many items there are, and how many of them have each field."""

    items: int = 0
    titled: int = 0
    categorised: int = 0
    priced: int = 0
    categories: int = 0
    # The last import that changed anything.
    updated: datetime | None = None


class CatalogueImport(msgspec.Struct, frozen=True, kw_only=True):
    """What an import did, in items, and the catalogue after it."""

    added: int
    changed: int
    removed: int
    catalogue: CatalogueSummary
    # Field -> the column that it was read from.
    columns: dict[str, str]
    notes: list[str]
