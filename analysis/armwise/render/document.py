"""What every result becomes before it is printed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from armwise.render.outline.blocks import Block, Paragraph, Section
from armwise.render.plots import Tone


@dataclass(frozen=True)
class Lead:
    """The answer in one line, and all that someone who reads no further must know."""

    headline: str
    tone: Tone = "neutral"
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Document:
    """A title, a lead, and the sections behind it."""

    title: str
    lead: Lead | None
    sections: Sequence[Section] = ()
    # What it is about: the data, the moment, the hypothesis.
    about: Sequence[Paragraph] = ()
    # The title names one experiment among many, so even the terminal needs it.
    named: bool = False

    @property
    def first_line(self) -> str:
        """The document in one line."""
        if self.lead is None:
            return self.title
        return f"{self.title}: {self.lead.headline}" if self.named else self.lead.headline


def unfolded(*sections: Section) -> list[Section]:
    """For a document that is short enough to show whole."""
    return [replace(section, folded=False) for section in sections]
