"""A check that counts rows or users, and names the first few."""

from collections.abc import Iterable
from itertools import islice

from armwise.files.problems import EXAMPLES, Problems
from armwise.results.report import Check

ROWS_ARE_USERS = "--rows-are-users if each row really is another user"


def counted(count: int, examples: Iterable[str], *, found: str, clean: str, advice: str) -> Check:
    """`found` says what was counted and what became of it. `clean` is shown if there is none."""
    if not count:
        return Check(ok=True, count=0, detail=clean)
    named = Problems(count, list(islice(examples, EXAMPLES))).summary()
    return Check(ok=False, count=count, detail=f"{found} ({count:,}): {named}", advice=advice)
