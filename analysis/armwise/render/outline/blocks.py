"""What a page is made of. Text is plain: each view escapes it in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from markupsafe import Markup

from armwise.render.plots import Tone


@dataclass(frozen=True)
class Paragraph:
    """Running text. With a tone it stands out; a note recedes."""

    kind: ClassVar = "paragraph"
    text: str
    tone: Tone | None = None
    note: bool = False
    # It explains plots, so a view without them leaves it out.
    legend: bool = False
    # It is one of our messages, whose backticks set names as code. In users' text they stay.
    coded: bool = False


@dataclass(frozen=True)
class Cell:
    """A value, with a smaller note under it. With a tone it is a status."""

    text: str = ""
    note: str = ""
    tone: Tone | None = None
    plot: Markup | None = None
    link: str | None = None
    coded: bool = False


@dataclass(frozen=True)
class TableBlock:
    """Rows that the first cell names. `numeric` holds the places of the columns of numbers."""

    kind: ClassVar = "table"
    titles: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: Sequence[int] = ()


@dataclass(frozen=True)
class Figure:
    """A plot, and how to read it. A view without pictures lists the lines of `instead`."""

    kind: ClassVar = "figure"
    plot: Markup
    caption: str
    instead: Sequence[str] = ()


@dataclass(frozen=True)
class Fact:
    """One figure in large type."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Facts:
    """A row of figures."""

    kind: ClassVar = "facts"
    facts: Sequence[Fact]


@dataclass(frozen=True)
class Group:
    """Blocks under a subheading. A folded group opens on a click."""

    kind: ClassVar = "group"
    title: str
    blocks: Sequence["Block"]
    folded: bool = False


Block = Paragraph | TableBlock | Figure | Facts | Group


@dataclass(frozen=True)
class Section:
    """A part of the page, which opens on a click if folded. One with no blocks is not shown."""

    anchor: str
    title: str
    blocks: Sequence[Block] = ()
    folded: bool = True


def note(text: str, *, legend: bool = False) -> Paragraph:
    """Small print."""
    return Paragraph(text, note=True, legend=legend)
