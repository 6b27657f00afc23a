"""What is asked of a report beyond what it always has."""

from collections.abc import Sequence
from dataclasses import dataclass

from armwise.errors import InputError


class QuestionError(InputError):
    """What was asked cannot be answered, although the report can be made."""


@dataclass(frozen=True, kw_only=True)
class Asked:
    """Breakdowns `by` some cuts, of some `metrics`; and with `users`, one row for each person."""

    by: Sequence[str] = ()
    metrics: Sequence[str] = ()
    users: bool = False


NOTHING_MORE = Asked()
