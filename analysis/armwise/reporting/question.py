"""What is asked of a report beyond what it always has. This imports no engine."""

from collections.abc import Sequence
from dataclasses import dataclass

from armwise.errors import InputError

BUILT_IN_CUTS = ("placement", "position", "model", "category", "week", "returning")
# What goes before the key of another experiment, and may go before the name of an attribute.
EXPERIMENT, ATTRIBUTE = "experiment:", "attributes."
MOST_CUTS, MOST_METRICS, _LONGEST_NAME = 10, 20, 300


class QuestionError(InputError):
    """What was asked cannot be answered, although the report can be made."""


@dataclass(frozen=True, kw_only=True)
class Asked:
    """Breakdowns `by` some cuts, of some `metrics`; and with `users`, one row for each person."""

    by: Sequence[str] = ()
    metrics: Sequence[str] = ()
    users: bool = False

    def __post_init__(self) -> None:
        if self.metrics and not self.by:
            raise QuestionError("`metric` chooses what a breakdown shows: also give `by`")
        for field, names, most in (
            ("by", self.by, MOST_CUTS),
            ("metric", self.metrics, MOST_METRICS),
        ):
            if len(names) > most:
                raise QuestionError(f"`{field}` is given {len(names)} times: at most {most} can be")
            if not all(
                name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME for name in names
            ):
                raise QuestionError(
                    f"`{field}` must be a name of 1 to {_LONGEST_NAME} printable characters"
                )


NOTHING_MORE = Asked()


def cut_of_segment(attribute: str) -> str:
    """The name of a segment's breakdown. An app's own `returning` replaces the built-in one."""
    taken = attribute in BUILT_IN_CUTS and attribute != "returning"
    return ATTRIBUTE + attribute if taken or attribute.startswith(EXPERIMENT) else attribute
