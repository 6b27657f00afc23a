"""A moment as a user gives it to an option or an argument."""

import re
from datetime import UTC, datetime

import pyarrow as pa

from armwise.errors import InputError
from armwise.files.tables import read_table
from armwise.model.values import clean_instant

# A shorter number is more likely a year or a mistake than a moment in 1970.
_NUMBER = re.compile(r"[0-9]{8,19}(\.[0-9]+)?")


def given_time(given: datetime | str | float, field: str, *, offset_needed: bool) -> datetime:
    """In UTC, from a day, an ISO 8601 time or an epoch number in any unit that tables may have."""
    if isinstance(given, datetime):
        moment = given
    else:
        text = str(given).strip()
        try:
            # Numbers come first, as ISO 8601 would take 1601011200000 for a day in 1601.
            moment = _of_number(text) if _NUMBER.fullmatch(text) else datetime.fromisoformat(text)
        except (ValueError, OverflowError, InputError):
            raise InputError(
                f"`{field}` is {given!r}: write it as 2026-03-02T09:00:00Z, 2026-03-02 or epoch "
                "seconds"
            ) from None
        offset_needed &= len(text) > len("2026-03-02")
    if moment.tzinfo is None and not offset_needed:
        moment = moment.replace(tzinfo=UTC)
    return clean_instant(moment, field)


def _of_number(text: str) -> datetime:
    if len(text) == len("20260302"):
        return datetime.fromisoformat(text)
    moment: datetime = read_table(pa.table({"time": [text]})).times("time")[0].as_py()
    return moment
