import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random

import msgspec
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from armwise.errors import InputError
from armwise.files.events import EventMapping, format_of, stage_events, write_events
from armwise.files.problems import Problems
from armwise.files.tables import delimited
from armwise.files.tables import json_lines as json_reader
from armwise.model.columns import to_table
from armwise.model.events import EVENT_TYPES, Event, fields_of
from tests.files.reading import fields, json_lines, read
from tests.support.docs import code_block

AT = "2026-03-02T10:00:00Z"
VISIT = {"type": "visit", "user": "1", "time": AT}
EVENTS = [
    VISIT | {"type": "exposure", "experiment": "e", "arm": "-5%", "attributes": {"os": "ios"}},
    VISIT
    | {"type": "impression", "request": "11", "items": ["7", "b c"], "scores": [0.5, 2.0]}
    | {"anchor": {"item": "9", "price": 3.5}, "fallback": False, "latency_ms": 12.0},
    VISIT | {"type": "click", "item": "7", "request": "11", "properties": {"a": [1, "é"]}},
    VISIT | {"type": "conversion", "value": 6.0, "lines": [{"item": "7", "price": 6.0}]},
    VISIT,
    VISIT,
]


def test_events_read_alike_from_every_form(save):
    wanted = read(save(json_lines(EVENTS), "e.jsonl"))
    frame = pd.DataFrame(EVENTS)
    numbered = frame.astype({"item": float, "request": float})
    frame.to_excel("e.xlsx")
    sources = [
        save(json.dumps(EVENTS, indent=2), "e.json"),
        save(numbered.to_json(orient="records", lines=True), "nulls.jsonl"),
        save(numbered.to_csv(), "pandas.csv"),
        save(frame.to_csv(na_rep="NA", sep=";", decimal=","), "r.csv"),
        "e.xlsx",
        frame.assign(time=pd.Timestamp(AT), properties=frame.properties.dropna().map(json.dumps)),
    ]
    for source in sources:
        assert read(source).to_pylist() == wanted.to_pylist()


def test_typed_lists_and_objects_read_like_json(save):
    events = [event for event in EVENTS if "properties" not in event]
    wanted = read(save(json_lines(events), "e.jsonl"))
    pl.DataFrame(events).write_parquet("e.parquet")
    for source in ("e.parquet", pl.DataFrame(events), pd.json_normalize(events)):
        assert read(source) == wanted


@pytest.mark.parametrize(
    "items", ['"[7,""b""]"', "7|b", '"7, b"', "7;b;", "7 b", "['7' 'b']", '"{7,b}"']
)
def test_a_list_may_be_plainly_separated(save, items):
    path = save(f"Event Type,User ID,Timestamp,request_id,items\nImpression,1,{AT},r,{items}\n")
    assert fields(path)[0]["items"] == ["7", "b"]


@pytest.mark.parametrize("name", ["e.jsonl", "e.csv", "e.parquet"])
def test_written_events_read_back_unchanged(save, name):
    odd = ["=1+1", " a ", "'@b", "NA", "007", 'a,"b"\nc', "1.5E+17"]
    events = EVENTS + [VISIT | {"type": "conversion", "user": u, "order": "7.0"} for u in odd]
    events = [event | {"id": f"e{n}", "received": AT} for n, event in enumerate(events)]
    table = read(save(json_lines(events), "in.jsonl"))
    with Path(name).open("wb") as out:
        assert write_events([table], out, format_of(name)) == len(events)
    assert read(name) == table


def test_equal_rows_each_count_and_keep_their_ids_when_the_file_grows(save):
    ids = read(save(json_lines([VISIT] * 2)))["id"].to_pylist()
    later = read(save(json_lines([VISIT] * 3)))["id"].to_pylist()
    assert set(ids) < set(later)
    assert len(set(later)) == 3
    assert read(save(json_lines([VISIT | {"user": "2"}])))["id"][0].as_py() not in later


def test_received_is_the_events_own_else_its_time(save):
    own = "2026-03-03T00:00:00Z"
    path = save(json_lines([VISIT, VISIT | {"received": own}]))
    assert sorted(event["received"] for event in fields(path)) == [AT, own]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("visit,2,,,", "`time` is missing"),
        ("visit,2,soon,,", "`time` is 'soon', where a time"),
        ("visit,2,2031-01-01,,", "`time` .* in the future"),
        ("visit,2,9e13,,", "`time`"),
        (f"visit,undefined,{AT},,", "`user` is 'undefined'"),
        (f"vist,2,{AT},,", r"`type` is 'vist' \(did you mean `visit`\?\)"),
        (f"click,2,{AT},,", "`item` is missing"),
        (f"conversion,2,{AT},-3,", "`value` is -3.0: expected a number >= 0"),
        (f"conversion,2,{AT},free,", "`value` is 'free', where a number"),
        (f"conversion,2,{AT},1,[{{", "`lines` is not JSON"),
        (f"conversion,2,{AT},1,200,", "6 cells for 5 columns"),
    ],
)
def test_a_bad_row_is_refused_or_else_counted_and_named(save, row, message):
    path = save(f"type,user,time,value,lines\nvisit,1,{AT},,\n{row}\nvisit,3,{AT},,\n")
    latest, problems = datetime(2027, 1, 1, tzinfo=UTC), Problems()
    assert read(path, latest=latest, problems=problems)["user"].to_pylist() == ["1", "3"]
    assert problems.count == 1
    assert re.match(f"t.csv, line 3: {message}", problems.summary())


def test_json_is_held_to_the_rules_of_the_service(save):
    bad = [VISIT | {"user": {"id": 4}}, VISIT | {"time": "soon"}, VISIT | {"user": "(not set)"}]
    problems = Problems()
    text = json_lines([VISIT, [1]]) + '{"type": "vi\n' + json_lines(bad)
    assert len(read(save(text), problems=problems)) == 1
    causes = ["object", "give one whole JSON", "where an id", "where a time", "which is no id"]
    for line, (example, cause) in enumerate(zip(problems.examples, causes, strict=True), 2):
        assert f"line {line}: " in example
        assert cause in example


def test_json_tells_a_whole_number_from_text_that_looks_like_one(save):
    click = VISIT | {"type": "click", "item": 7.0, "request": "8.0"}
    [event] = fields(save(json_lines([click])))
    assert (event["item"], event["request"]) == ("7", "8.0")


def test_a_misspelt_field_of_json_is_refused_though_other_lines_spell_it_well(save):
    sale = VISIT | {"type": "conversion"}
    with pytest.raises(InputError, match=r"`vaule` .* `value`"):
        read(save(json_lines([sale | {"value": 5}, sale | {"vaule": 5}])))


@pytest.mark.parametrize("time", ["1772445600000", 1772445600000, 1772445600, "2026-03-02 10:00"])
def test_json_may_spell_a_time_as_a_table_may(save, time):
    assert fields(save(json_lines([VISIT | {"time": time}])))[0]["time"] == AT


def test_fields_of_json_that_differ_by_case_or_come_late_are_all_seen(save, monkeypatch):
    monkeypatch.setattr(json_reader, "_BLOCK_BYTES", 500)
    late = VISIT | {"type": "conversion", "revenue": 5, "Note": 1, "note": 2, "": 3}
    assert fields(save(json_lines([VISIT] * 30 + [late])))[0]["value"] == 5


def test_the_whole_column_settles_the_order_of_day_and_month(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    days = [day for day in range(1, 22) for _ in range(40)]
    text = "".join(f"visit,u{n},{day:02}/02/2026 10:00\n" for n, day in enumerate(days))
    times = read(save(f"type,user,time\n{text}"))["time"].to_pylist()
    assert [(time.month, time.day) for time in sorted(times)] == [(2, day) for day in days]
    with pytest.raises(InputError, match="the day or the month could be first"):
        read(save(f"type,user,time\n{text}visit,u,02/25/2026 10:00\n"))


def test_the_whole_column_settles_the_decimal_mark_and_the_lists_separator(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    rows = [f"impression;u;{AT};r;a b;1.234"] * 60 + [f"impression;u;{AT};r;a|b;1.234,5"]
    events = fields(save("\n".join(["type;user;time;request;items;latency_ms", *rows])))
    assert {(tuple(e["items"]), e["latency_ms"]) for e in events} == {
        (("a b",), 1234),
        (("a", "b"), 1234.5),
    }


CELLS = {
    "user": ["u", "u", "u", " ", "NULL", "é" * 129, None],
    "id": [None, "1", "undefined"],
    "experiment": ["e", "e", " ", None],
    "arm": ["a", "none", None],
    "request": ["r", "r", "-", None],
    "item": ["i", "i", " ", "x" * 257, None],
    "items": [["a", "b"], ["a", "b"], [], [" ", "b"], [" a", "b"], ["a"] * 501, None],
    "scores": [None, None, [1.0, 2.0], [1.0], [1e16, 1.0]],
    "propensities": [None, None, None, [0.5, 1.0], [0.0, 1.0]],
    "teams": [None, None, ["a", None]],
    "anchor": [None, None, {"item": "a"}, {"price": 1}],
    "attributes": [None, {"b": 1, "a": [2]}, {"a": "x" * 5000}],
    "value": [1.0, 0.0, -1.0, 1e16, None],
    "goal": [None, " Signup", " "],
    "currency": [None, "eur"],
    "order": ["o", "(not set)", None],
    "alias": ["c", "null", None],
    "name": ["play", " ", None],
}


@pytest.mark.parametrize("kind", EVENT_TYPES)
def test_screening_columns_gives_what_each_events_own_type_gives(save, kind):
    random, wanted, sent = Random(0), [], []
    for number in range(400):
        cells = {
            name: random.choice(CELLS[name]) for name in sorted(CELLS.keys() & fields_of(kind))
        }
        cells = {name: cell for name, cell in cells.items() if cell is not None}
        sent.append(cells | {"type": kind, "time": 1772445600 + number})
        if cells.get("order") == "o":
            sent[-1]["order"] = f"o{number}"
        with suppress(msgspec.ValidationError):
            wanted.append(msgspec.convert(sent[-1], Event))
    problems = Problems()
    found = read(save(json_lines(sent)), problems=problems).sort_by("time")
    assert 0 < len(wanted) == len(sent) - problems.count < len(sent)
    made = ["id", "received"]
    assert found.drop_columns(made).to_pylist() == to_table(wanted).drop_columns(made).to_pylist()


def test_what_a_table_holds_besides_events_is_noted(save):
    problems = Problems()
    path = save("type,user,time,arm,item,country\nvisit,1,2026-03-02 10:00,a,7,DE\n")
    assert fields(path, problems=problems)[0]["time"] == AT
    assert problems.notes == [
        "t.csv: columns that are no event field are ignored: `country`",
        "t.csv: times with no offset are taken as UTC",
        "t.csv: `item` is ignored on rows of type visit",
    ]


def test_a_misspelt_column_is_refused_before_its_values_are_lost(save):
    with pytest.raises(InputError, match=r"`vaule` .* `value`"):
        read(save(f"type,user,time,vaule\nconversion,1,{AT},5\n"))


def test_a_long_file_loses_no_row_where_it_turns_irregular(save, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)
    monkeypatch.setattr(delimited, "_PART_ROWS", 64)
    lines = [f"visit,{user},{AT}" for user in range(500)]
    lines[300:300] = ["", "a stray remark"]
    problems = Problems()
    table = read(save("\n".join(["type,user,time", *lines])), problems=problems)
    assert sorted(map(int, table["user"].to_pylist())) == list(range(500))
    assert problems.summary().startswith("t.csv, line 303: `user` is missing")


def stage(sources, folder):
    problems = Problems()
    return stage_events(sources, folder, problems, EventMapping()), problems


def test_only_complete_archive_files_pass_through(save, tmp_path):
    table = read(save(json_lines(EVENTS)))
    pq.write_table(table, "archive.parquet")
    pq.write_table(table.set_column(2, "id", pa.nulls(6, pa.string())), "no-ids.parquet")
    converted, kept = stage(["archive.parquet", "no-ids.parquet"], tmp_path)[0]
    assert kept == Path("archive.parquet")
    assert len(pq.read_table(converted)["id"].drop_null()) == 6


def test_a_file_with_many_bad_rows_gives_no_report(save, tmp_path):
    click = VISIT | {"type": "click"}
    assert stage([save(json_lines([VISIT, click]))], tmp_path)[1].count == 1
    with pytest.raises(InputError, match=r"11 of the 111 rows .* line 101: `item` is missing"):
        stage([save(json_lines([VISIT] * 100 + [click] * 11))], tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        json_lines([VISIT] * 500 + [VISIT | {"type": "conversion", "value": "ten"}] * 11),
        "type,user,time,value\n" + f"visit,1,{AT},\n" * 500 + f"conversion,1,{AT},ten\n" * 11,
    ],
    ids=["json", "csv"],
)
def test_bad_purchases_give_no_report_however_many_other_events_there_are(save, tmp_path, text):
    with pytest.raises(InputError, match="11 of the 11 conversion events"):
        stage([save(text)], tmp_path)


def test_a_value_that_an_export_quoted_is_a_number(save):
    [event] = fields(save(json_lines([VISIT | {"type": "conversion", "value": "19.90"}])))
    assert event["value"] == 19.9


def test_the_documented_events_are_read(save):
    events = fields(save(code_block("docs/importing.md", "csv", "impression")))
    assert [event["type"] for event in events] == ["click", "conversion", "exposure", "impression"]
    assert events[3]["items"] == ["sku-1", "sku-2"]


def test_an_arm_saved_with_a_separate_accent_is_the_same_arm(save):
    path = save(f"type,user,time,experiment,arm\nexposure,1,{AT},e,cafe\u0301\n")
    assert fields(path)[0]["arm"] == "caf\u00e9"
