"""What a reader left out or assumed, so that neither happens silently."""

from collections import Counter
from dataclasses import dataclass, field
from typing import SupportsInt

from armwise.errors import InputError

EXAMPLES = 5
_TOLERATED_ROWS = 10
_TOLERATED_SHARE = 0.05


class EmptyFileError(InputError):
    """A file with no rows, which is a fault in a table but may be a quiet day in a log."""


@dataclass
class Problems:
    """Counts the rows that could not be read and names the first few."""

    count: int = 0
    examples: list[str] = field(default_factory=list)
    # Assumptions and omissions that cost no row of data.
    notes: list[str] = field(default_factory=list)
    # The bad rows by the type of event that they name.
    types: Counter[str] = field(default_factory=Counter)
    # The sound rows by their type, and those that were left out on purpose by what they are.
    read: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    # The names in a table that are no type of ours, and became actions.
    actions: set[str] = field(default_factory=set)
    # Each field with a column that it was read from, in order.
    columns: dict[tuple[str, str], None] = field(default_factory=dict)
    # Events that were stored already, or that an earlier file had.
    known: int = 0
    # Why the rest of a file cannot be trusted.
    refusal: str | None = None

    def add(self, message: str, event_type: str = "") -> None:
        """Record one bad row."""
        self.count += 1
        if event_type:
            self.types[event_type] += 1
        if len(self.examples) < EXAMPLES:
            self.examples.append(message)

    def note(self, message: str) -> None:
        """Record an assumption, once."""
        if message not in self.notes:
            self.notes.append(message)

    def skip(self, what: str, rows: SupportsInt) -> None:
        """Record rows that were left out on purpose."""
        if int(rows):
            self.skipped[what] += int(rows)

    def include(self, other: "Problems") -> None:
        """Add another file's problems to these."""
        self.count += other.count
        self.types += other.types
        self.read += other.read
        self.skipped += other.skipped
        self.actions |= other.actions
        self.columns |= other.columns
        self.refusal = self.refusal or other.refusal
        self.examples = (self.examples + other.examples)[:EXAMPLES]
        for message in other.notes:
            self.note(message)

    def why_too_many(self, name: str) -> str | None:
        """A message if a file, or one type of event in it, has too many bad rows."""
        if self.count and not (self.read or self.skipped):
            return self.examples[0]
        # Purchases may all be bad and yet be few among the impressions.
        counts = {"rows of": (self.count, self.read.total())}
        counts |= {f"{kind} events in": (bad, self.read[kind]) for kind, bad in self.types.items()}
        for what, (bad, sound) in counts.items():
            if too_many(bad, bad + sound):
                return (
                    f"{bad:,} of the {bad + sound:,} {what} {name} are not valid, too many to go "
                    "by the rest unless you give --skip-bad. "
                    f"The first bad row is {self.examples[0]}"
                )
        return None

    def summary(self) -> str:
        """The named rows, and how many more there are."""
        more = self.count - len(self.examples)
        return "; ".join(self.examples + ([f"and {more:,} more"] if more else []))


def too_many(bad: int, rows: int) -> bool:
    """Whether so many rows are bad that a verdict on the rest would be a guess."""
    return bad > _TOLERATED_ROWS and bad > _TOLERATED_SHARE * rows
