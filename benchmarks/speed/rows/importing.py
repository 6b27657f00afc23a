"""`armwise import` against DuckDB copying the same file to Parquet, as whole processes."""

import json
import shutil
import sys
from functools import partial

import duckdb

from benchmarks.speed.figures import Figure, WrongResultError, each, interleaved
from benchmarks.speed.whole_process import run_whole

# A shop's month in its own words and with no ids: views, clicks, carts and the lines of orders.
_SHOP = """
SELECT
    TIMESTAMP '2026-03-01' + to_seconds(session * 30 * 86400 // ({rows} // 5) + i % 5)
        AS event_time,
    CASE WHEN draw < 70 THEN 'view' WHEN draw < 88 THEN 'click' WHEN draw < 95 THEN 'cart'
        ELSE 'purchase' END AS event_type,
    'u' || hash(session, 1) % ({rows} // 10) AS user_id,
    'sku-' || hash(i, 2) % 50000 AS product_id,
    CASE WHEN draw >= 95 THEN 'o' || session END AS order_id,
    CASE WHEN draw >= 95 THEN (100 + hash(i, 3) % 20000) / 100 END AS revenue
FROM (SELECT i, i // 5 AS session, hash(i) % 100 AS draw FROM range({rows}) AS t(i))
"""
_COPY = "import duckdb, sys; duckdb.sql(f\"COPY (FROM '{sys.argv[1]}') TO '{sys.argv[2]}'\")"


def against_a_copy(options):
    rows = options.scaled(10_000_000)
    folder = options.data / f"shop-table-{rows}"
    folder.mkdir(exist_ok=True)
    for name in ("shop.csv", "shop.jsonl", "shop.parquet"):
        if not (file := folder / name).exists():
            duckdb.sql(f"COPY ({_SHOP.format(rows=rows)}) TO '{file}'")
        run = partial(run_whole, cache=options.data / "compiled")
        command = [sys.executable, "-m", "armwise_service", "import", file, "--json"]
        command += ["--data", folder / "data"]

        def import_afresh(run=run, command=command):
            shutil.rmtree(folder / "data", ignore_errors=True)
            return run(command)

        copy = partial(run, [sys.executable, "-c", _COPY, file, folder / "copy.parquet"])
        # An untimed run compiles the modules and brings the file into memory.
        _require_all(json.loads(import_afresh().value), file)
        ours, theirs = interleaved(options.rounds, ours=import_afresh, theirs=copy).values()
        yield Figure(f"{name}: seconds", each("seconds", ours), each("seconds", theirs), "≤ 3")
        yield Figure(f"{name}: peak MiB", each("peak_mib", ours), None, "< 1024", summary=max)
        again = run(command)
        if json.loads(again.value)["events"]:
            raise WrongResultError(f"a second import of {name} added events")
        yield Figure(f"{name}: seconds to import it again", [again.seconds])


def _require_all(imported, file):
    [(events, revenue)] = duckdb.sql(
        f"SELECT count(*) - count(order_id) + count(DISTINCT order_id), sum(revenue) FROM '{file}'"
    ).fetchall()
    if imported["events"] != events or abs(imported["revenue"][""] - revenue) > 1e-6 * revenue:
        raise WrongResultError(f"{file.name} gave {imported}, not {events} events and {revenue}")
