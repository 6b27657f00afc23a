"""What an arm is worth."""

import msgspec


class Worth(msgspec.Struct, frozen=True, kw_only=True):
    """One arm's."""
