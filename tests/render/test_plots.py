import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from armwise.render.plots import Axis, IntervalBar, Series, bar_plot, interval_bars, line_plot
from armwise.render.plots.axes import Scale


def test_an_interval_is_drawn_where_its_numbers_are():
    (bar,) = interval_bars([IntervalBar("a", 0.1, (-0.1, 0.2))], Axis("", limits=(-0.2, 0.3)))
    assert 'class="zero" x1="40.0%"' in bar
    assert 'class="span" x1="20.0%" x2="80.0%"' in bar
    assert 'cx="60.0%"' in bar


def test_an_estimate_off_the_scale_is_an_arrow_and_no_dot_at_the_edge():
    (bar,) = interval_bars([IntervalBar("a", 9, (8, 10))], Axis("", limits=(-1, 1)))
    assert "<circle" not in bar
    assert '<svg x="100%"><path' in bar


def test_higher_values_are_drawn_higher():
    unit = Axis("", limits=(0, 1))
    assert 'points="0,100.00 50,20.00"' in line_plot(
        "", [Series("a", [(0, 0), (0.5, 0.8)])], unit, unit
    )


def test_lines_differ_in_more_than_colour():
    series = [Series(str(number), [(0, number), (1, number)]) for number in range(6)]
    shapes = re.findall(
        r'<path class="marker[^>]* d="([^"]+)"', line_plot("", series, Axis(""), Axis(""))
    )
    assert len(set(shapes)) == 6


def test_a_million_bars_make_a_small_picture():
    assert len(bar_plot("", range(1_000_000), "users", Axis(""))) < 20_000


@given(st.lists(st.floats(-1e15, 1e15), max_size=4))
def test_any_values_fit_a_scale_with_a_few_ticks(values):
    scale = Scale.fit(Axis(""), values, margin=0.05)
    assert all(0 <= scale.place(value) <= 100 for value in values)
    assert 1 <= len(scale.ticks()) <= 6


@pytest.mark.parametrize("points", [[], [(3, 3)]])
def test_a_line_with_next_to_no_points_still_draws(points):
    assert "nan" not in line_plot("", [Series("a", points)], Axis(""), Axis(""))
