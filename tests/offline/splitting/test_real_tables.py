"""Tables of ratings and orders, as data sets and shops have them."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from armwise import offline
from armwise.errors import InputError
from armwise.reporting.given_time import given_time
from tests.offline.commands import run, run_json

FIRST, DAY = 1_700_000_000, 86_400
# Each user's latest item is `last`, in the middle of their rows.
ROWS = [
    (f"u{user}", item, 1 + (user + day) % 5, FIRST + day * DAY)
    for user in range(8)
    for day, item in [(1, f"i{user}"), (3, "last"), (0, "first"), (2, f"j{user}")]
]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating", "time"])


def written(folder, head="", separator=",", fields=(0, 1, 2, 3)):
    lines = (separator.join(str(row[field]) for field in fields) for row in ROWS)
    (folder / "data").write_text(head + "\n".join(lines) + "\n")
    return folder / "data"


def hidden(made):
    return set(made.folds[0].test["item"].to_pylist())


RECBOLE = "user_id:token\titem_id:token\trating:float\ttimestamp:float\n"


@pytest.mark.parametrize(
    ("head", "separator", "options"),
    [
        (RECBOLE, "\t", {}),
        (
            RECBOLE,
            "\t",
            {"user": "user_id:token", "item": "item_id:token", "rating": "rating:float"},
        ),
        ("", ",", {}),
        ("", ";", {}),
        ("", "::", {}),
        ("# user, item, stars and when\n# of one week\n", "\t", {}),
        ("# exported on Monday\nuser,item,rating,time\n", ",", {}),
    ],
)
def test_each_layout_gives_the_same_split(tmp_path, head, separator, options):
    made = offline.split(written(tmp_path, head, separator), "leave-one-out", **options)
    assert (made.folds, hidden(made)) == (offline.split(FRAME, "leave-one-out").folds, {"last"})


@pytest.mark.parametrize(("field", "name"), [(2, "rating"), (3, "time")])
def test_a_third_field_is_told_by_its_values_and_the_guess_is_said(tmp_path, field, name):
    made = offline.split(written(tmp_path, separator=" ", fields=(0, 1, field)), "random")
    assert made.folds[0].train.column_names == ["user", "item", name]
    assert f"read as `user`, `item`, `{name}`" in made.summary.notes[0]


def test_a_name_with_a_space_is_not_cut_into_an_item_and_a_third_field(tmp_path):
    (tmp_path / "data").write_text("u1 The Matrix\nu1 Top Gun\nu2 The Thing\n")
    with pytest.raises(InputError, match="line 1: `third` is 'Matrix'"):
        offline.split(tmp_path / "data", "random")


def test_a_header_of_unknown_names_is_not_taken_for_a_row(tmp_path):
    data = written(tmp_path, "who\twhat\tseen\n", "\t", fields=(0, 1, 3))
    with pytest.raises(InputError, match="line 1 looks like a header"):
        offline.split(data, "random")
    assert offline.split(data, user="who", item="what", time="seen").summary.rows == len(ROWS)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("seen", lambda time: time),
        ("seen_ms", lambda time: time * 1000),
        ("Zeitpunkt", lambda time: pd.to_datetime(time, unit="s").astype(str)),
        ("logged", lambda time: pd.to_datetime(time, unit="s")),
        ("step", lambda time: (time - FIRST) // DAY),
    ],
)
def test_times_under_another_name_are_not_passed_over(name, spell):
    data = FRAME.drop(columns="time").assign(**{name: spell(FRAME.time)})
    with pytest.raises(InputError, match=f"`{name}` could be one: give --time '{name}'"):
        offline.split(data, "leave-one-out")
    assert hidden(offline.split(data, "leave-one-out", time=name)) == {"last"}
    assert f"`{name}` was not read as the time" in offline.split(data, "random").summary.notes[-1]
    assert len(hidden(offline.split(data, "leave-one-out", time="none"))) > 1


def test_with_no_times_the_output_says_that_it_drew_at_random(tmp_path):
    data = FRAME.rename(columns={"time": "review_id"}).assign(price=19.9, title="A film")
    data.to_csv(tmp_path / "in.csv", index=False)
    said = run("split", tmp_path / "in.csv", "--by", "leave-one-out", "--out", tmp_path)
    assert "Hidden: a random item of each user" in " ".join(said.split())
    assert "drawn at random" in said


@pytest.mark.parametrize("guest", ["", "(not set)", "NULL", "unknown"])
def test_guests_rows_are_left_out_and_counted(tmp_path, guest):
    orders = pd.DataFrame(
        {
            "CustomerID": [guest if user < "u2" else f"{user[1]}7850.0" for user in FRAME.user],
            "StockCode": FRAME.item,
            "InvoiceDate": pd.to_datetime(FRAME.time, unit="s"),
        }
    )
    orders.to_csv(tmp_path / "orders.csv", index=False)
    split = run_json("backtest", tmp_path / "orders.csv", "--by", "last")["split"]
    assert (split["rows"], split["users"]) == (24, 6)
    assert "`CustomerID` is" in split["notes"][0]
    assert split["notes"][0].endswith("are left out: 8.")


def test_a_stand_in_is_no_item_and_a_table_of_guests_alone_is_refused():
    made = offline.split(FRAME.replace("first", "(not set)"))
    assert (made.summary.rows, made.summary.items) == (24, 17)
    with pytest.raises(InputError, match="`user` is blank in every row"):
        offline.split(FRAME.assign(user=float("nan")))


MATRIX = FRAME.pivot(index="user", columns="item", values="rating")


@pytest.mark.parametrize(
    "save",
    [
        lambda path: MATRIX.to_csv(path),
        lambda path: MATRIX.to_parquet(path),
        lambda path: MATRIX.fillna(0).to_csv(path, sep=" ", header=False, index=False),
        lambda path: (MATRIX - 2.5).fillna(99).to_csv(path, header=False, index=False),
        lambda path: MATRIX.iloc[:, :4].fillna(0).to_csv(path, sep="\t", header=False, index=False),
    ],
)
def test_a_matrix_is_told_that_a_row_per_rating_is_needed(tmp_path, save):
    save(tmp_path / "matrix")
    with pytest.raises(InputError, match="a row per rating is needed"):
        offline.split(tmp_path / "matrix", "random")


@pytest.mark.parametrize("scale", [1, 1000, 10**6])
def test_at_may_be_an_epoch_number(tmp_path, scale):
    data, at = written(tmp_path, "user,item,rating,time\n"), (FIRST + 2 * DAY) * scale
    [fold] = run_json("split", data, "--at", at, "--out", tmp_path)["folds"]
    assert (fold["train_rows"], fold["test_rows"]) == (16, 16)
    assert offline.split(FRAME, at=at).summary.folds[0].train_rows == 16


@pytest.mark.parametrize(
    "given", ["1601078400", "1601078400000", "1601078400.0", "20200926", "2020-09-26T02:00+02:00"]
)
def test_every_spelling_of_a_moment_gives_it(given):
    assert given_time(given, "at", offset_needed=True) == datetime(2020, 9, 26, tzinfo=UTC)


@pytest.mark.parametrize("given", ["2020", "20201340", "9" * 19, "soon", "2020-09-26T00:00"])
def test_what_is_no_moment_is_refused(given):
    with pytest.raises(InputError, match="`--as-of`"):
        given_time(given, "--as-of", offset_needed=True)
