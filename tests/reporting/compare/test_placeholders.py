"""Words that stand for a missing arm or user, and arms that are slips."""

import pytest

from armwise.errors import InputError
from armwise.model.values import MISSING_WORDS
from tests.reporting.compare.tables import failed, judge, means, table

HEADER = "user,arm,spend"
USERS = [(f"u{n}", "ab"[n % 2], n % 5) for n in range(1, 101)]
EVEN = {"a": (50, 2), "b": (50, 2)}
SPELLINGS = [*MISSING_WORDS, *map(str.upper, MISSING_WORDS), "(Not Set)", "NA"]


def in_arm(arm, users=50):
    return [(f"{arm}{n}x", arm, 9) for n in range(1, users + 1)]


def test_no_placeholder_is_an_arm():
    report = judge(table(HEADER, USERS + [(f"x{n}", w, 9) for n, w in enumerate(SPELLINGS * 9)]))
    assert (means(report), report.decision.verdict) == (EVEN, "inconclusive")
    assert report.checks["rows_without_arm"].count == 9 * len(SPELLINGS)


@pytest.mark.parametrize("name", ["none", "None", "-"])
def test_an_arm_may_be_called_none(name):
    three = table(HEADER, USERS + in_arm(name))
    assert list(judge(three).arms) == ["a", "b"]
    assert list(judge(three, control=name).arms) == [name, "a", "b"]
    assert means(judge(three, weights={"a": 1, "b": 1, name: 1}))[name] == (50, 9)
    two = table(HEADER, in_arm("a") + in_arm(name) + in_arm("(not set)"))
    assert list(judge(two).arms) == ["a", name]


def test_a_placeholder_is_not_taken_for_the_only_other_arm():
    with pytest.raises(InputError, match=r"only the control.* `\$multiple` is an arm"):
        judge(table(HEADER, in_arm("a") + in_arm("$multiple")))


def test_no_placeholder_is_a_user():
    # A failed formula in a column of ids stops every command.
    words = [word for word in SPELLINGS if word != "#N/A"]
    rows = USERS + [("(not set)", "a", 3)] * 40 + [(word, "a", 9) for word in words]
    report = judge(table(HEADER, rows), user="user")
    assert means(report) == EVEN
    assert report.checks["rows_without_user"].count == 40 + len(words)


@pytest.mark.parametrize("word", ["guest", "0", "-1"])
def test_nor_is_an_apps_own_word_for_anybody(word):
    report = judge(table(HEADER, USERS + [(word, "a", 3)] * 40), user="user")
    assert means(report) == EVEN
    assert f"('{word}')" in report.checks["rows_without_user"].detail


@pytest.mark.parametrize(("busy", "rows"), [("u2", 40), ("0", 3)])
def test_a_busy_user_stays(busy, rows):
    assert failed(judge(table(HEADER, USERS + [(busy, "a", 3)] * rows), user="user")) == []


def test_so_does_one_among_ids_without_digits():
    rows = [(f"{x}{y}@example.com", "ab"[x < y], 1) for x in "abcdef" for y in "abcdef"]
    assert failed(judge(table(HEADER, rows + rows[:1] * 40), user="user")) == []


@pytest.mark.parametrize(("users", "strays"), [(5, 1), (20, 1), (50, 4), (12_000, 11)])
def test_a_stray_arm_is_named(users, strays):
    rows = in_arm("a", users) + in_arm("b", users) + in_arm("<i>b</i>", strays)
    detail = judge(table(HEADER, rows)).checks["arm_names"].detail
    assert (
        f"'<i>b</i>' is kept as an arm but is very rare, first in t.csv, line {2 * users + 2}"
        in detail
    )


def test_so_is_an_arm_of_one_user_with_many_rows():
    assert failed(judge(table(HEADER, USERS + [("x1", "bb", 1)] * 30), user="user")) == [
        "arm_names"
    ]


def test_a_small_holdout_is_no_stray():
    assert failed(judge(table(HEADER, in_arm("a", 10) + in_arm("b", 990)))) == []
    planned = judge(table(HEADER, in_arm("a", 8) + in_arm("b", 9000)), weights={"a": 1, "b": 1125})
    assert failed(planned) == []
