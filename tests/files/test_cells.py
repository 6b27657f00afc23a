from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armwise.errors import InputError
from armwise.files.tables import Column, read_table

MOMENT = datetime(2026, 3, 14, 15, 30, tzinfo=UTC)


def table_of(save, cells, separator=","):
    lines = [f'u{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
    return read_table(save("\n".join([f"user{separator}x", *lines])), [Column("x")])


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1.234", "5"], ",", [1.234, 5]),
        (["1.234", "0.500"], ";", [1.234, 0.5]),
        (["3.456", "4.001"], "\t", [3.456, 4.001]),
        (["1,234", "1,234.5", "12,34,567"], ",", [1234, 1234.5, 1234567]),
        (["1.234", "12,5", "1.234,50"], ";", [1234, 12.5, 1234.5]),
        (["1,234", "0,5", "1\u202f234,5"], ";", [1.234, 0.5, 1234.5]),
        (["1'234.50", "−3", "１２", "+.5", "1E3"], ",", [1234.5, -3, 12, 0.5, 1000]),
        (["$1,200.00", "-$3", "($4.50)", "$-5"], ",", [1200, -3, -4.5, -5]),
        (["12,50 €", "3€"], ";", [12.5, 3]),
        (["12.5%", "50 %"], ",", [0.125, 0.5]),
        (["TRUE", "yes", "Y", "1", "False", "no", "0"], ",", [1, 1, 1, 1, 0, 0, 0]),
    ],
)
def test_numbers_are_read_as_people_write_them(save, cells, separator, numbers):
    assert table_of(save, cells, separator).numbers("x").to_pylist() == numbers


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["5", "1.234"], ";", "line 3: `x` is '1.234', and its mark could be"),
        (["5", "1.234"], "\t", "line 3: `x` is '1.234', and its mark could be"),
        (["5", "1,234"], ",", "line 3: `x` is '1,234', and its mark could be"),
        (["$5", "€6"], ",", "line 3: .* one currency"),
        *((["1", junk], ",", "line 3: .* where a number") for junk in ("inf", "1,2,3", "-", "1 2")),
    ],
)
def test_a_doubtful_number_is_never_guessed(save, cells, separator, message):
    with pytest.raises(InputError, match=message):
        table_of(save, cells, separator).numbers("x")


def test_another_column_settles_the_decimal_mark(save):
    assert read_table(save("x;y\n1.234;0,5\n7;1\n")).numbers("x").to_pylist() == [1234, 7]


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_money_reads_back_under_any_marks(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert read_table(pa.table({"x": cells})).numbers("x").to_pylist() == [n / 100 for n in cents]


@given(st.lists(st.text("0129.,' -+e%$/:tz", min_size=1, max_size=12), min_size=1, max_size=3))
def test_any_cell_gives_a_value_or_a_message(cells):
    table = read_table(pa.table({"x": cells}))
    for view in (table.numbers, table.times):
        try:
            outcome = view("x").null_count == 0
        except InputError as error:
            outcome = str(error).startswith("the table, row ")
        assert outcome


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14T15:30:00Z",
        "2026-03-14 21:00:00+05:30",
        "2026-03-14T10:30:00.000000000-0500",
        "2026-03-14 15:30",
        "2026-03-14 15:30:00 UTC",
        "2026/3/14 15:30",
        "14.03.2026 15:30",
        "14/03/26 15:30",
        "3/14/2026 3:30 PM",
        "Mar 14th, 2026 at 3:30 pm",
        "14-March-2026 15:30",
        "Sat, 14 Mar 2026 16:30:00 +0100",
        "2026-03-14T16:30:00,000+01:00",
        "03/14/2026 10:30:00 AM -05:00",
        "14 Mar 2026 15:30:00 GMT",
        "2026-03-14 16:30:00 +01",
        "1773502200",
        "1773502200000",
        "1773502200000000000",
        "20260314153000",
    ],
)
def test_times_are_read_in_common_spellings(save, cell):
    assert table_of(save, [cell]).times("x").to_pylist() == [MOMENT]


def test_typed_times_are_instants():
    columns = {
        "naive": [MOMENT.replace(tzinfo=None)],
        "zoned": pa.array([MOMENT], pa.timestamp("ns", "Asia/Tokyo")),
        "epoch": [1773502200],
    }
    table = read_table(pa.table(columns | {"day": [date(2026, 3, 14)]}))
    assert [table.times(name)[0].as_py() for name in columns] == [MOMENT] * 3
    assert table.times("day")[0].as_py() == datetime(2026, 3, 14, tzinfo=UTC)


def test_the_column_settles_whether_the_day_comes_first(save):
    assert table_of(save, ["01/02/2024", "13/02/2024"]).times("x")[0].as_py().month == 2
    assert table_of(save, ["01/02/2024", "01/13/2024"]).times("x")[0].as_py().month == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3: .* the day or the month could be first"),
        (["13/01/2024", "01/13/2024", "01/02/2024"], "line 4: .* could be first"),
        (["46095.6"], "line 2: .* spreadsheet's day number"),
        (["2026-03-14 10:30 EST"], "line 2: .* where a time"),
        (["2026-02-30"], "line 2: .* where a time"),
    ],
)
def test_a_doubtful_time_is_never_guessed(save, cells, message):
    with pytest.raises(InputError, match=message):
        table_of(save, cells).times("x")
