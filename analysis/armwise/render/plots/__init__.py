"""Plots as inline SVG, from templates.

Widths are percentages and heights pixels, so a plot fills any screen while its text keeps its size.
Colours come from the stylesheet's classes, as a strict content security policy requires.
"""

from armwise.render.plots.axes import Axis
from armwise.render.plots.curves import Series, bar_plot, line_plot
from armwise.render.plots.intervals import IntervalBar, Tone, interval_bars, interval_plot

__all__ = [
    "Axis",
    "IntervalBar",
    "Series",
    "Tone",
    "bar_plot",
    "interval_bars",
    "interval_plot",
    "line_plot",
]
