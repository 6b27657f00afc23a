"""What each arm recommends."""

import msgspec


class Recommended(msgspec.Struct, frozen=True, kw_only=True):
    """The arms' items."""
