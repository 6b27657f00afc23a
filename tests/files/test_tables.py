import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from armwise.errors import InputError
from armwise.files.spreadsheet import csv_text, write_csv
from armwise.files.tables import ITEM, USER, Column, read_table

SCORE = Column("score")
NEEDS = [USER, ITEM, SCORE]
CLEAN = "user,item,score\n007,a#b,1.5\nNA,1e3,2\n"
ROWS = [("007", "a#b", 1.5), ("NA", "1e3", 2.0)]
TREC = {6: ("user", "q0", "item", "rank", "score", "run")}


def rows(source, **options):
    table = read_table(source, NEEDS, **options)
    columns = (table.ids(USER), table.ids(ITEM), table.numbers(SCORE))
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


SAVED_AS = {
    "zip": zipped({"a/": "", "a/t.csv": CLEAN, "__MACOSX/a/._t.csv": "x", "README.txt": "x"}),
    "mixed line endings": CLEAN.replace("\n", "\r\n", 1),
    "types after the names": CLEAN.replace(
        "user,item,score", "user_id:token,item:token,score:float"
    ),
    "comments": "# columns: user, item, score\n" + CLEAN.replace("1.5\n", "1.5\n# more\n"),
    "header as a comment": "# " + CLEAN,
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": "Title\r\r" + CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "declared separator": "sep=~\n" + CLEAN.replace(",", "~"),
    "title": "Ratings, by user,\r\nExported,today,\r\n\r\n" + CLEAN,
    "other names": CLEAN.replace("user,item,score", " User ID ,movieId,SCORE"),
    "header over two lines": CLEAN.replace("user,", '"user\nid",'),
    "empty rows": CLEAN.replace("1.5\n", "1.5\n\n,,\n") + "\n\n",
    "a line of spaces": CLEAN.replace("1.5\n", "1.5\n   \n"),
    "joined files": CLEAN.replace("1.5\n", "1.5\n\ufeffuser,item,score\n"),
    "total": CLEAN + "Grand Total,,3.5\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": "user,item,score\n007,a#b,1.5,\nNA,1e3,2,\n",
    "quotes after spaces": '"user", "item", "score"\n"007", "a#b", "1.5"\n"NA", "1e3", "2"',
    "index column": ",user,item,score\n0,007,a#b,1.5\n1,NA,1e3,2\n",
    "json lines": '{"user":"007","item":"a#b","score":1.5}\n\n{"user":"NA","item":"1e3","score":2}',
    "json": '[\n{"user":"007","item":"a#b","score":1.5},\n{"user":"NA","item":"1e3","score":2}]',
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(save, form):
    assert rows(save(SAVED_AS[form])) == ROWS


def test_frames_and_parquet_read_like_files(tmp_path):
    data = {"userId": ["007", "NA"], "item": ["a#b", "1e3"], "score": [1.5, 2]}
    pq.write_table(pa.table(data), tmp_path / "t.bin")
    sources = [
        tmp_path / "t.bin",
        pa.table(data),
        pd.DataFrame(data).astype({"item": "category"}).set_index("userId"),
        pl.DataFrame(data).cast({"item": pl.Categorical}),
    ]
    assert [rows(source) for source in sources] == [ROWS] * 4


def test_whole_numbers_are_the_same_id_from_any_source(save):
    frame = pd.DataFrame({"user": [7.0, 123456789012.0], "item": [7, "a"], "score": [1, 2]})
    wanted = [("7", "7", 1), ("123456789012", "a", 2)]
    assert rows(frame) == rows(save(frame.to_csv())) == wanted
    assert rows(save("user,item,score\n1.0,a,1\n1.1,a,1\n"))[0][0] == "1.0"


def test_a_workbook_gives_the_sheet_that_has_the_columns(save):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet("Data")
    for row in (["Ratings"], [], ["User", "Item", "Score"], [7.0, "007", 1.5], [], [8, "b", True]):
        sheet.append(row)
    sheet.append(["Total", None, 2.5])
    book.save("t.xlsx")
    assert rows("t.xlsx") == [("7", "007", 1.5), ("8", "b", 1)]
    assert read_table("t.xlsx", NEEDS).where(1) == "t.xlsx, sheet 'Data', row 6"

    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    with pytest.raises(InputError, match="in the sheets `Data`, `Data Copy`"):
        rows("t.xlsx")


@pytest.mark.parametrize(
    "content",
    [
        "007 Q0 a#b 1 1.5 x\nNA Q0 1e3 2 2 x\n",
        "# a run\n007\tQ0  a#b 1\t 1.5 x and a remark\r\n\r\n NA Q0 1e3 2 2 x \r\n",
    ],
)
def test_a_file_with_no_header_is_known_by_its_number_of_fields(save, content):
    assert rows(save(content), headerless=TREC, optional=[]) == ROWS


@pytest.mark.parametrize("separator", [",", ";", "\t", "::", "|", ", "])
@pytest.mark.parametrize("above", ["", "# columns: user, item, stars, when\n# in UTC\n"])
def test_a_file_with_no_header_may_have_any_separator(save, separator, above):
    lines = [[user, item, str(score), "2020-09-13 12:26:40"] for user, item, score in ROWS]
    content = above + "".join(separator.join(cells) + "\n" for cells in lines)
    assert rows(save(content), headerless={4: ("user", "item", "score", "time")}) == ROWS


@pytest.mark.parametrize("quote", ["", '"'])
def test_a_space_between_tabs_is_part_of_its_cell(save, quote):
    cells = [("1", "Toy Story 2", "4"), ("1", "Up 3", "5"), ("2", "Big", "1")]
    text = "".join("\t".join(quote + cell + quote for cell in row) + "\n" for row in cells)
    headerless = {3: ("user", "item", "score"), 4: ("user", "item", "score", "time")}
    assert rows(save(text), headerless=headerless) == [(u, i, float(s)) for u, i, s in cells]


def test_an_unknown_header_is_not_taken_for_a_row(save):
    with pytest.raises(InputError, match="no column `user`"):
        rows(save("who,what,stars\n1,2,3\n"), headerless={3: ("user", "item", "score")})


def test_an_id_with_a_space_does_not_shift_a_headerless_row(save):
    with pytest.raises(InputError, match="line 3: 7 cells for 6 columns"):
        rows(save("1 Q0 a 1 3 x\n1 Q0 b 2 2 x\n1 Q0 c d 3 1 x\n"), headerless=TREC)


def test_a_total_is_named_and_a_user_called_total_is_kept(save):
    table = read_table(save(CLEAN + "total,b,1\nTotal,,4.5\n"), NEEDS)
    assert table.ids(USER).to_pylist() == ["007", "NA", "total"]
    assert table.notes == ("t.csv, line 5 is a total and is left out",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("user,item,score", "has no rows of data"),
        ("user,item,scroe\n1,2,3\n", r"no column `score` \(did you mean `scroe`\?\)"),
        ("user,item,Score,SCORE\n1,2,3,4\n", "the columns `Score`, `SCORE`"),
        ("x\n\n" + CLEAN + "\n3,b,high\n", "t.csv, line 7: `score` is 'high', where a number"),
        (CLEAN + '3,"b\nc",1\n4,d,NaN\n', "line 6: `score` is 'NaN'"),
        (CLEAN + ",b,1\n", "line 4: `user` is blank"),
        (CLEAN + "3,b\n", "line 4: `score` is blank"),
        (CLEAN + "3,b,1,234\n", "line 4: 4 cells for 3 columns"),
        ('user,score,item\n1,1,"a\n2,1,b\n3,1,c\n', r'line 2: a quote \("\) is not closed'),
        (CLEAN + "1.23457E+17,b,1\n", "line 4: .* rounded as a number"),
        (CLEAN + "3,b,\x1b[31m\n", r"`score` is '\\x1b\[31m'"),
        (CLEAN.encode("utf-16"), 'not UTF-8 text: .*"CSV UTF-8"'),
        ((CLEAN + "1,b,1\n" * 9000 + "é,b,1\n").encode("cp1252"), "not UTF-8 text"),
        (gzip.compress(CLEAN.encode() * 99)[:-9], "unfinished gzip"),
        ((CLEAN + '3,"b"c,1\n' + "1,b,1\n" * 9000 + "é,b,1\n").encode("cp1252"), "not UTF-8 text"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds `a.csv`, `b.csv`: unzip it"),
        ('{"user":1,"item":2,"score":3}\n\n{"user":1,', "line 3: .*truncated"),
        ('{"user":1.2345e17,"item":2,"score":3}', "line 1: .* rounded as a number"),
        (b"PAR1 and no more", "unfinished Parquet"),
        (b"PK\x03\x04 and no more", "no workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_table_is_refused_with_its_place_and_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        rows(save(content))


def test_what_is_no_table_is_refused(tmp_path):
    for source, message in ((tmp_path, "a folder"), (tmp_path / "x", "No such"), ([1], "a list")):
        with pytest.raises(InputError, match=message):
            rows(source)


def test_text_that_could_be_a_formula_is_guarded_and_numbers_are_not():
    assert csv_text(["a"], [["=1+1", "@x", "-2", -2, "007", None]]) == (
        "a\r\n'=1+1,'@x,'-2,-2,007,\r\n"
    )
    assert csv_text(["a"], [["007", "1e3", "7"]], comes_back=True) == "a\r\n'007,'1e3,7\r\n"


@given(st.lists(st.text("'=+-@ \t\r\n\",;aé07e", min_size=1), min_size=1), st.booleans())
def test_written_text_reads_back_unchanged(tmp_path_factory, texts, comes_back):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, ["user", "item"], enumerate(texts), comes_back=comes_back)
    assert read_table(path, [USER, ITEM]).text(ITEM).to_pylist() == texts


def test_parquet_can_skip_columns_and_leave_ids_encoded(tmp_path):
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"user": ["a", "a"], "item": ["b", ""], "other": [1, 2]}), path)
    table = read_table(path, [USER, ITEM], optional=[SCORE], encoded=[USER, ITEM])
    assert table.columns == ["user", "item"]
    assert pa.types.is_dictionary(table.cells(USER).type)
    assert table.ids(USER).to_pylist() == ["a", "a"]
    with pytest.raises(InputError, match="row 2: `item` is blank"):
        table.ids(ITEM)


def test_a_failed_formula_is_neither_an_empty_cell_nor_an_id(tmp_path):
    book = openpyxl.Workbook()
    for row in (["user", "item", "score"], [1, "#N/A", "#DIV/0!"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", NEEDS)
    with pytest.raises(InputError, match="row 2: `score` is '#DIV/0!'"):
        table.numbers(SCORE, blank_ok=True)
    with pytest.raises(InputError, match="row 2: `item` is '#N/A'"):
        table.ids(ITEM, blank_ok=True)
