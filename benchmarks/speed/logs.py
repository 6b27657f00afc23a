"""The archives that the report rows read, written and compacted by the service's own code."""

import shutil
import time

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from armwise.model.columns import EVENT_SCHEMA
from armwise_service.archive.archive import Archive
from armwise_service.archive.compaction import GRACE_SECONDS, compact, sweep
from armwise_service.archive.event_writer import grouped
from armwise_service.settings import Settings
from benchmarks.speed.experiment import AS_OF, EXPERIMENT, START

EVENTS_PER_USER = 20
HELD = "held.parquet"

# Every value is a hash of the user's number `u` and the view's `k`, so that a log is repeatable.
_MACROS = f"""
SET enable_progress_bar = false;
CREATE MACRO draw(u, k, salt) AS
    CAST(hash(u * 4096 + k * 64 + salt) >> 11 AS DOUBLE) / {2**53};
CREATE MACRO token(u, k, salt) AS
    to_hex(hash(u * 4096 + k * 64 + salt) >> 16) || to_hex(hash(-u * 4096 - k * 64 - salt) >> 16);
CREATE MACRO days(n) AS to_microseconds(CAST(n * 86400e6 AS BIGINT));
CREATE MACRO sku(u, k, place) AS
    'sku-' || (CAST(draw(u, k, place) * draw(u, k, place) * 1999 AS INTEGER) * 10 + place);
CREATE MACRO chosen(u, k) AS sku(u, k, CAST(floor(draw(u, k, 10) * 10) AS INTEGER));
CREATE MACRO shelf(u, k, salt) AS 'category-' || CAST(draw(u, k, salt) * 7 AS INTEGER);
CREATE MACRO price(u, k, salt) AS round(5 + 90 * draw(u, k, salt), 2);
CREATE MACRO cookie(u) AS 'user-' || u;
CREATE MACRO logs_in(u) AS draw(u, 0, 11) < 0.02;
CREATE MACRO buyer(u) AS CASE WHEN logs_in(u) THEN 'account-' || u ELSE cookie(u) END;
"""

_SHOP_TABLES = """
CREATE TABLE people AS
SELECT u, start() + days({entry_days} * draw(u, 0, 12)) AS entered FROM range({users}) AS users(u);
CREATE TABLE views AS
SELECT u, k, entered + days(least(k, 1) * 9 * draw(u, k, 13)) AS time
FROM people, range(16) AS views(k) WHERE k <= floor(16 * draw(u, 0, 14))
"""
_BUYS = "draw(u, k, 15) < 0.02"
# Event type -> its rows of (u, k, time), and its own columns.
SHOP = {
    "exposure": (
        "FROM views WHERE k % 3 = 0",
        f"""cookie(u) AS user, 'feed' AS experiment, '{EXPERIMENT.checksum}' AS checksum,
        CASE WHEN draw(u, 0, 16) < 0.5 THEN 'a' ELSE 'b' END AS arm,
        '{{"device":"' || ['phone', 'tablet', 'desktop'][1 + u % 3] || '"}}' AS attributes""",
    ),
    "impression": (
        "FROM views",
        f"""cookie(u) AS user, 'feed' AS experiment, token(u, k, 0) AS request,
        [{", ".join(f"sku(u, k, {place})" for place in range(10))}] AS items,
        round(5 + 60 * draw(u, k, 17), 3) AS latency_ms, draw(u, k, 18) < 0.002 AS fallback,
        CASE WHEN k % 4 = 1 THEN {{
            'item': sku(u, k + 16, 0), 'category': shelf(u, k, 19), 'price': price(u, k, 20)
        }} END AS anchor,
        CASE WHEN k % 8 = 2 THEN [round(1 + 4 * draw(u, k, 21), 1) - n / 8 FOR n IN range(10)]
        END AS predictions""",
    ),
    "click": (
        "SELECT u, k, time + INTERVAL 20 SECOND AS time FROM views WHERE draw(u, k, 15) < 0.3",
        "cookie(u) AS user, token(u, k, 0) AS request, chosen(u, k) AS item",
    ),
    "conversion": (
        f"SELECT u, k, time + INTERVAL 90 SECOND AS time FROM views WHERE {_BUYS}",
        """buyer(u) AS user, 'purchase' AS goal, token(u, k, 22) AS order, 'EUR' AS currency,
        price(u, k, 23) AS value, [{
            'item': chosen(u, k), 'price': price(u, k, 23), 'quantity': 1.0,
            'category': shelf(u, k, 24)
        }] AS lines""",
    ),
    "refund": (
        f"SELECT u, k, time + days(6) AS time FROM views WHERE {_BUYS} AND draw(u, k, 25) < 0.05",
        "buyer(u) AS user, token(u, k, 22) AS order, price(u, k, 23) AS value",
    ),
    "rating": (
        "SELECT u, k, time + INTERVAL 1 HOUR AS time FROM views WHERE draw(u, k, 15) < 0.01",
        "cookie(u) AS user, chosen(u, k) AS item, ceil(5 * draw(u, k, 26)) AS value",
    ),
    "survey": (
        "SELECT u, k, time + INTERVAL 5 MINUTE AS time FROM views WHERE draw(u, k, 27) < 0.002",
        "cookie(u) AS user, ceil(5 * draw(u, k, 28)) AS value",
    ),
    "identify": (
        "SELECT u, k, time + INTERVAL 1 MINUTE AS time FROM views WHERE k = 0 AND logs_in(u)",
        "buyer(u) AS user, cookie(u) AS alias",
    ),
    "visit": (
        """SELECT u, k, entered + days(28 * draw(u, k, 29) - 14) AS time
        FROM people, range(7) AS visits(k) WHERE draw(u, k, 30) < 0.835""",
        "cookie(u) AS user",
    ),
}


def shop(folder, events):
    """Four weeks of a shop that sends every type of event, 20 a user. Users enter for three."""
    write(folder, shop_tables(events // EVENTS_PER_USER, 21), shop_queries(SHOP.items(), AS_OF))


def shop_with_placements(folder, events):
    """The same, with its lists on three placements."""
    rows, columns = SHOP["impression"]
    placement = (
        "['home', 'product', 'cart'][1 + CAST(2.4 * draw(u, k, 31) AS INTEGER)] AS placement"
    )
    parts = SHOP | {"impression": (rows, f"{columns}, {placement}")}
    write(folder, shop_tables(events // EVENTS_PER_USER, 21), shop_queries(parts.items(), AS_OF))


def shop_tables(users, entry_days):
    """The SQL that makes the shop's `people` and their `views`."""
    return _SHOP_TABLES.format(users=users, entry_days=entry_days)


def shop_queries(parts, end):
    """The SQL of each part's events, up to a moment."""
    for salt, (kind, (rows, columns)) in enumerate(parts, start=32):
        # Apps send one event in 1,000 a second time, and one in 10,000 three days late.
        sent = f"""
            SELECT u, k, time, time + days(
                CASE WHEN draw(u, k, {salt}) > 0.9999 THEN 3 ELSE (1 + again) / 86400 END
            ) AS received
            FROM ({rows}), range(2) AS tries(again)
            WHERE time < TIMESTAMP '{end:%F %T}' AND (again = 0 OR draw(u, k, {salt}) < 0.001)
            ORDER BY received"""
        common = f"'{kind}' AS type, token(u, k, {salt}) AS id, time, received"
        yield f"SELECT {common}, {columns} FROM ({sent})"


def heavy_user(folder, events):
    """One user who has all the events in one window. Half their clicks name no request."""
    _shape(folder, slates=events * 2 // 5, items=10, users=1)


def wide_slates(folder, slates, items):
    """Slates among 1,000 users."""
    _shape(folder, slates=slates, items=items, users=1000)


def _shape(folder, *, slates, items, users):
    """One item of every slate is clicked."""
    setup = f"""
        CREATE TABLE views AS SELECT
            n, cookie(n % {users}) AS user, start() + days(6 * n / {slates}) AS shown,
            'sku-' || n * 7 % 2000 AS item
        FROM range({slates}) AS views(n)"""
    rows = {
        "exposure": """cookie(n) AS user, start() AS time, 'feed' AS experiment,
            ['a', 'b'][1 + n % 2] AS arm FROM range(1000) AS users(n)""",
        "impression": f"""user, shown AS time, 'feed' AS experiment, token(n, 0, 0) AS request,
            ['sku-' || (n * 7 + place) % 2000 FOR place IN range({items})] AS items,
            price(n, 0, 1) AS latency_ms FROM views""",
        "click": """user, shown + INTERVAL 1 SECOND AS time, item,
            CASE WHEN n % 2 = 0 THEN token(n, 0, 0) END AS request FROM views""",
        "conversion": """user, shown + INTERVAL 2 SECOND AS time, 'purchase' AS goal,
            token(n, 0, 2) AS order, 9.5 AS value,
            [{'item': item, 'price': 9.5, 'quantity': 1.0, 'category': 'any'}] AS lines
            FROM views WHERE n % 2 = 0""",
    }
    queries = (
        f"SELECT *, time AS received FROM (SELECT '{kind}' AS type, token(n, 1, 0) AS id, {rest})"
        for kind, rest in rows.items()
    )
    write(folder, setup, queries)


def write(folder, setup, queries, *, start=START, experiments=(EXPERIMENT,), held_from=None):
    """Make a data folder. It takes its name only once it is whole.

    What was received from `held_from` on goes into the file HELD instead of the archive.
    """
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    archive = Archive(Settings(data=draft).archive_location)
    archive.store_definitions(experiments)
    config = {"memory_limit": "4GB", "temp_directory": str(draft / "spill")}
    with duckdb.connect(config=config) as database, archive.writer() as writer:
        database.execute(f"CREATE MACRO start() AS TIMESTAMP '{start:%F %T}'; {_MACROS} {setup}")
        held = [EVENT_SCHEMA.empty_table()]
        for query in queries:
            for table in grouped(map(_as_events, database.sql(query).to_arrow_reader(8192))):
                later = pc.field("received") >= held_from if held_from else pc.scalar(False)
                # An empty selection would keep all of its table in memory.
                held += filter(len, [table.filter(later)])
                writer.add(table.filter(~later))
        writer.publish()
    pq.write_table(pa.concat_tables(held), draft / HELD)
    settled = time.time() + 24 * GRACE_SECONDS
    while compact(archive, settled):
        sweep(archive.place, settled)
    draft.rename(folder)


def _as_events(batch):
    columns = [
        batch[field.name] if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
        for field in EVENT_SCHEMA
    ]
    return pa.table(columns, names=EVENT_SCHEMA.names).cast(EVENT_SCHEMA)
