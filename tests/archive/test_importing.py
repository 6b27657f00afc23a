"""`import` and `report --events` on tables as they are, from wherever they are."""

import gzip
import json
import shlex
import zipfile
from pathlib import Path
from random import Random

import pytest
from adbc_driver_postgresql import dbapi
from pyarrow import fs

import armwise as library
from armwise.errors import InputError
from armwise.files.events import reading
from tests.archive.commands import armwise, exported
from tests.support.docs import code_block
from tests.support.postgres import PASSWORD, start_postgres
from tests.support.s3 import start_s3
from tests.support.stored import archive_now, batch

__all__ = ["armwise"]
PAGE, AT = "docs/importing.md", "2026-03-02T12:00:00Z"


def visits(*users):
    return "type,user,time\n" + "".join(f"visit,{user},{AT}\n" for user in users)


def imported(armwise, *arguments, **options):
    return json.loads(armwise("import", *arguments, "--json", **options))


def users(armwise):
    return sorted(event["user"] for event in exported(armwise))


def documented(containing):
    return shlex.split(code_block(PAGE, "sh", containing).replace("\\\n", ""))[1:]


def test_the_documented_dry_run_writes_nothing_and_the_query_leaves_out_a_row(armwise, tmp_path):
    Path("orders.csv").write_text(code_block(PAGE, "csv", "unit_price"))
    said = armwise(*documented("--dry-run"), data=".armwise")
    assert said.replace(f"{tmp_path}/", "") == code_block(PAGE, "text", "Would import")
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]
    armwise(*documented("SELECT *"))
    assert [(e["order"], e["value"], len(e["lines"])) for e in exported(armwise)] == [
        ("1001", 73.5, 2)
    ]


def test_the_documented_mapping_serves_import_report_and_python(armwise):
    Path("shop.toml").write_text(code_block(PAGE, "toml", "[columns]"))
    Path("exports").mkdir()
    rows = [
        f"{name},u{n},{AT},i,feed,{'ab'[n % 2]}" for name in ("exposure", "ping") for n in range(4)
    ]
    rows += [f"tapped,u0,{AT},i,,", f"joined,u1,{AT},,,"]
    Path("exports/day.csv").write_text("\n".join(["what,buyer,time,item,experiment,arm", *rows]))
    done = imported(armwise, *documented("--mapping")[1:])
    assert done["types"] == {"exposure": 4, "click": 1, "conversion:signup": 1}
    assert done["skipped"] == {"of type 'ping'": 4}

    Path("feed.toml").write_text(
        'key="feed"\ncontrol="a"\nstart=2026-03-01\narms=[{name="a"},{name="b"}]'
    )
    options = ["--experiment", "feed.toml", "--events", "exports", "--mapping", "shop.toml"]
    report = armwise("report", *options, "--json")
    assert [arm["users"] for arm in json.loads(report)["arms"].values()] == [2, 2]
    assert "Skipped: 4 rows of type 'ping'" in report
    assert library.report("feed.toml", "exports", mapping="shop.toml").arms["b"].users == 2


def test_folders_patterns_zips_and_standard_input(armwise):
    Path("a/_day=1").mkdir(parents=True)
    Path("a/_day=1/license_orders").write_bytes(gzip.compress(visits("ann").encode()))
    for name in ("a/_SUCCESS", "a/_day=1/.part-0.crc", "a/notes.md", "a/README.txt"):
        Path(name).write_text("no table")
    Path("b[1].csv").write_text(visits("bob"))
    with zipfile.ZipFile("c1.zip", "w") as archive:
        archive.writestr("c.csv", visits("cy"))
    done = imported(armwise, "a", "b[1].csv", "c*.zip", "./c1.zip", "-", input=visits("di"))
    assert done["notes"] == ["a: files that are no table are ignored: `notes.md`"]
    assert (users(armwise), done["known"]) == (["ann", "bob", "cy", "di"], 0)
    with pytest.raises(InputError, match=r"no file matches x\*"):
        armwise("import", "x*")
    with pytest.raises(InputError, match="standard input, line 2: `user` is missing"):
        armwise("import", "-", input=visits(""))


def test_files_folders_and_patterns_on_s3(armwise, tmp_path_factory):
    with start_s3(tmp_path_factory.mktemp("s3")) as endpoint:
        bucket = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1")
        for name, user in (
            ("one.csv.gz", "ann"),
            ("a/1/x.csv", "bob"),
            ("b/x1.csv", "cy"),
            ("b/y.csv", "di"),
        ):
            with bucket.open_output_stream(f"armwise/{name}") as file:
                file.write(visits(user).encode())
        armwise("import", "s3://armwise/one.csv.gz", "s3://armwise/a/", "s3://armwise/b/x*.csv")
        with pytest.raises(InputError, match="s3://armwise/c: there is nothing there"):
            armwise("import", "s3://armwise/c")
    assert users(armwise) == ["ann", "bob", "cy"]


def test_a_query_joins_files_whose_cells_have_types(armwise):
    Path("orders.csv").write_text(f"Orders\nid;buyer;placed\n1;007;{AT}\n2;008;2020-01-01\n")
    Path("items.jsonl").write_text('{"of": 1, "cents": 250}\n{"of": 2, "cents": 1}\n')
    query = (
        "SELECT buyer AS user, placed AS time, cents / 100 AS value FROM orders "
        "JOIN items ON id = of WHERE placed > DATE '2026-01-01'"
    )
    armwise("import", "orders.csv", "items.jsonl", "--type", "purchase", "--sql", query)
    assert [(e["user"], e["time"], e["value"]) for e in exported(armwise)] == [("007", AT, 2.5)]
    with pytest.raises(InputError, match=r"--sql failed: .*nowhere"):
        armwise("import", "--sql", "FROM nowhere")


def test_a_query_changes_neither_ids_nor_numbers_nor_what_counts_once(armwise):
    rows = [
        f"1234567890.177244567{n};2026-03-02 10:05:00 -0500;1.10;{v}"
        for n, v in enumerate(("1.234", "9,5"))
    ]
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("\n".join(["user;time;item;value", *rows, rows[1]]))
    armwise("import", "a.csv", "b.csv", "--type", "purchase", "--sql", "FROM input WHERE value > 0")
    assert [event["lines"][0]["item"] for event in exported(armwise)] == ["1.10"] * 3
    plain = imported(armwise, "a.csv", "--type", "purchase")
    assert (plain["events"], plain["known"]) == (0, 3)


def test_postgresqls_orders_come_in_by_one_command_and_again_only_if_new(armwise):
    customer = "00000000-0000-0000-0000-000000000007"
    with start_postgres() as url, dbapi.connect(url, autocommit=True) as db, db.cursor() as cursor:
        command = [
            url if word.startswith("postgresql:") else word for word in documented("postgresql:")
        ]
        for statement in (
            "CREATE TYPE state AS ENUM ('paid', 'cancelled')",
            "CREATE TABLE orders (id bigserial, customer_id uuid, created_at timestamptz, "
            "total numeric(10, 3), currency char(3), status state, tip money, wait interval)",
            "INSERT INTO orders VALUES "
            f"(1, '{customer}', '2026-03-02 13:00+01', 12.345, 'EUR', 'paid'), "
            f"(2, NULL, '{AT}', 5, 'EUR', 'paid'), "
            f"(3, '{customer}', '{AT}', 9, 'EUR', 'cancelled')",
        ):
            cursor.execute(statement)
        assert imported(armwise, *command[1:])["skipped"] == {"with no user": 1}
        cursor.execute(f"INSERT INTO orders VALUES (4, '{customer}', '{AT}', 1, 'EUR', 'paid')")
        done = imported(armwise, *command[1:])
        assert (done["events"], done["known"], done["revenue"]) == (1, 1, {"EUR": 1})

        by_state = [
            "--column",
            "type=status",
            "--map",
            "paid=purchase",
            "--skip",
            "cancelled",
            "--dry-run",
        ]
        query = "SELECT id, customer_id, created_at, total, status, wait FROM orders WHERE id <> 2;"
        assert imported(armwise, url, "--sql", query, *by_state)["known"] == 2
        for address, query, cause in (
            (url, "SELECT * FROM orders", "`tip` has the type money"),
            (url, "SELECT * FROM order_lines", '"order_lines" does not exist'),
            (
                url,
                "WITH gone AS (DELETE FROM orders RETURNING id) SELECT id FROM gone",
                "read-only",
            ),
            (url.replace("shop:", "nobody:"), "SELECT 1", "authentication failed"),
        ):
            with pytest.raises(InputError, match=cause) as refusal:
                armwise("import", address, "--sql", query, "--type", "purchase")
            assert PASSWORD not in str(refusal.value)
    found = sorted((e["order"], e["user"], e["time"], e["value"]) for e in exported(armwise))
    assert found == [("1", customer, AT, 12.345), ("4", customer, AT, 1)]


def test_a_bad_row_costs_only_itself_unless_there_are_many(armwise):
    Path("few.csv").write_text(visits("ann", "undefined"))
    Path("many.csv").write_text(visits("bob", *["undefined"] * 11))
    assert "Left out 1 bad row:\n  few.csv, line 3: `user`" in armwise("import", "few.csv")
    for options in ([], ["--dry-run"]):
        with pytest.raises(
            InputError, match=r"nothing was imported: 11 of the 12 rows .* --skip-bad"
        ):
            armwise("import", "many.csv", *options)
    assert users(armwise) == ["ann"]
    assert imported(armwise, "many.csv", "--skip-bad")["bad"] == 11
    assert users(armwise) == ["ann", "bob"]


def test_rows_are_known_whatever_id_the_archive_has_for_them(armwise, embedded):
    shown = {"type": "impression", "request": "r", "items": ["a"], "anchor": {"item": "b"}}
    embedded.log.append(batch("made-otherwise", **shown, properties={"a": 1}) + batch("live"))
    archive_now(embedded)
    rows = [
        event | {"id": None, "received": None}
        for event in exported(armwise, "--type", "impression")
    ]
    rows += [{"type": "visit", "user": "ann", "time": "2026-03-02T13:00:00Z", "id": "live"}]
    Path("again.json").write_text(json.dumps(rows))
    done = imported(armwise, "again.json")
    assert (done["events"], done["known"]) == (0, 2)


def test_nightly_exports_that_overlap_in_any_order_add_up_to_the_whole(armwise, monkeypatch):
    monkeypatch.setattr(reading, "_WAITING_BYTES", 1)
    monkeypatch.setattr("armwise.files.tables.delimited._BLOCK_BYTES", 2000)
    random = Random(0)
    log = [(day, f"u{random.randrange(40)}") for day in range(1, 7) for _ in range(60)]
    for night in range(1, 7):
        rows = [f"visit,{user},2026-03-0{day}" for day, user in log if night - 3 < day <= night]
        Path(f"{night}.csv").write_text(
            "\n".join(["type,user,date", *random.sample(rows, len(rows))])
        )
        assert imported(armwise, f"{night}.csv")["events"] == 60
    assert imported(armwise, "*.csv", data="at-once")["events"] == len(log)
    for data in ("data", "at-once"):
        found = [
            (int(event["time"][8:10]), event["user"]) for event in exported(armwise, data=data)
        ]
        assert sorted(found) == sorted(log)


def test_an_event_that_an_earlier_release_took_is_still_exported(armwise, embedded):
    embedded.log.append(batch(1).replace(b'"ann"', b'"(not set)"'))
    assert users(armwise) == ["(not set)"]
