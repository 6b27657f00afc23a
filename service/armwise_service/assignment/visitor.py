"""Who is asking."""

from typing import Self

import msgspec

from armwise.model.values import JsonObject
from armwise_service.assignment.crawlers import is_crawler


class Visitor(msgspec.Struct, frozen=True):
    """A user, with the cookie id that they had before they signed in, if the app sent it."""

    user: str
    alias: str | None
    attributes: JsonObject
    is_crawler: bool

    @classmethod
    def of(cls, user: str, attributes: JsonObject | None = None, alias: str | None = None) -> Self:
        """From the fields of a request."""
        crawls = bool(attributes and is_crawler(attributes.get("user_agent")))
        return cls(user, None if alias == user else alias, attributes or {}, crawls)
