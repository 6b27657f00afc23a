"""Estimates with their intervals, around zero."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from armwise.render.pages import render_template
from armwise.render.plots.axes import Axis, Scale

Tone = Literal["good", "bad", "warn", "neutral"]


@dataclass(frozen=True)
class IntervalBar:
    """An estimate and its interval. `limit` marks a value that it should stay clear of."""

    label: str
    point: float | None
    interval: tuple[float, float] | None
    tone: Tone = "neutral"
    limit: float | None = None

    @property
    def values(self) -> list[float]:
        """All that is drawn."""
        return [v for v in (self.point, *(self.interval or ()), self.limit) if v is not None]


def interval_plot(title: str, spans: Sequence[IntervalBar], axis: Axis) -> Markup:
    """A labelled row for each span, over one axis."""
    scale = _scale(spans, axis)
    return Markup(render_template("plots/intervals.html", title=title, spans=spans, x=scale))


def interval_bars(spans: Sequence[IntervalBar], axis: Axis) -> list[Markup]:
    """A bare bar for each span, on one scale, for the rows of a table that has the numbers."""
    scale = _scale(spans, axis)
    return [Markup(render_template("plots/bar.html", span=span, x=scale)) for span in spans]


def _scale(spans: Sequence[IntervalBar], axis: Axis) -> Scale:
    return Scale.fit(axis, [0, *(value for span in spans for value in span.values)], margin=0.08)
