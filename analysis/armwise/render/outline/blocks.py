"""What a document is made of. Text is plain: each printer escapes it in its own way."""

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
    # What a terminal, which is short of room, shows in place of the text and its note.
    brief: str | None = None


@dataclass(frozen=True)
class TableBlock:
    """Rows that the first cell names. `numeric` holds the places of the columns of numbers."""

    kind: ClassVar = "table"
    titles: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: Sequence[int] = ()
    # Shorter titles for a terminal.
    brief_titles: Sequence[str] = ()

    @property
    def written(self) -> list[int]:
        """The places of the columns that hold no plots."""
        columns = zip(*self.rows, strict=False)
        return [place for place, cells in enumerate(columns) if all(c.plot is None for c in cells)]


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


@dataclass(frozen=True)
class Columns:
    """Blocks that stand side by side where there is room."""

    kind: ClassVar = "columns"
    blocks: Sequence["Block"]


Block = Paragraph | TableBlock | Figure | Facts | Group | Columns


@dataclass(frozen=True)
class Section:
    """A part of the page, which opens on a click if folded. One with no blocks is not shown."""

    anchor: str
    title: str
    blocks: Sequence[Block] = ()
    folded: bool = True
    # A few words beside the title, which show while it is folded.
    gist: str = ""
    # What a terminal shows in place of the blocks. If empty, the section is left to the page.
    brief: Sequence[Block] | None = None


def note(text: str, *, legend: bool = False) -> Paragraph:
    """Small print."""
    return Paragraph(text, note=True, legend=legend)
