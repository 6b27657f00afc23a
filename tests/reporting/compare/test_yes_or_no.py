"""A yes/no column where users have several rows."""

import pytest

from tests.reporting.compare.tables import judge, means, table


def sessions(yes, no):
    """In each arm one user of five buys: in `a` three times, in `b` once."""
    rows = [(n, "ab"[n % 2], yes if n <= 2 else no, 1) for n in range(1, 11)]
    return table("user,arm,bought,visits", [*rows, *[(2, "a", yes, 1)] * 2, (1, "b", no, 1)])


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("1.0", "0.0"), ("TRUE", "FALSE"), ("yes", "")])
def test_it_is_the_share_of_users_with_any_yes_unless_the_count_is_asked_for(yes, no):
    report = judge(sessions(yes, no), user="user", metrics="bought")
    assert means(report) == {"a": (5, 0.2), "b": (5, 0.2)}
    assert report.metrics["bought"].unit == "share"
    assert "--metric 'bought=1' counts every yes" in report.checks["repeated_yes"].detail
    count = judge(sessions(yes, no), user="user", metrics="bought=1")
    assert means(count) == {"a": (5, 0.6), "b": (5, 0.2)}


def test_ratios_and_columns_of_ones_are_summed():
    ratio = judge(sessions(1, 0), user="user", metrics="bought/visits")
    assert means(ratio) == {"a": (5, pytest.approx(3 / 7)), "b": (5, pytest.approx(1 / 6))}
    visits = judge(sessions(1, 0), user="user", metrics="visits")
    assert means(visits) == {"a": (5, 1.4), "b": (5, 1.2)}
