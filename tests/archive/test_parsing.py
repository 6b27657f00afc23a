import string
from datetime import UTC, datetime

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from armwise.model.columns import EVENT_SCHEMA, to_table
from armwise.model.events import EVENT_TYPES
from armwise_service.archive.parsing import parse
from armwise_service.log.base import LogEntry
from armwise_service.log.batches import encode_batch, whole_batches
from tests.support.logs import from_table
from tests.support.stored import NOON, batch, event

EVERY_FIELD = [
    event(1, "exposure", experiment="e", arm="a", checksum="c", attributes={"b": 1, "a": [None]}),
    event(
        2,
        "impression",
        request="r",
        items=["007", "1e3"],
        experiment="e",
        placement="home",
        scores=[0.1, -2],
        predictions=[4, 1e-7],
        propensities=[0.5, 1],
        candidates=["x"],
        teams=["a", None],
        anchor={"item": "i", "category": "c", "price": 2.5},
        model="m",
        latency_ms=3,
        fallback=False,
    ),
    event(3, "impression", request="r", items=[]),
    event(4, "click", item="i", request="r", properties={}),
    event(
        5, "conversion", lines=[{"item": "i", "price": 2}, {"item": "j", "price": 1, "quantity": 0}]
    ),
    event(6, "conversion", goal="signup", order="o", currency="EUR"),
    event(7, "refund", order="o", value=0.1 + 0.2),
    event(8, "visit", received=NOON),
    event(9, "identify", alias="cookie"),
    event(10, "rating", item="i", value=4.5),
    event(11, "survey", value=-1, question="q"),
    event(91, "action", name="play", item="a", request="r", value=2),
]


def by_id(table):
    return sorted(table.to_pylist(), key=lambda row: int(row["id"]))


def test_gives_the_same_table_as_the_library_for_every_type_and_column(caplog):
    entry = LogEntry("", 1_000_001, encode_batch(EVERY_FIELD))
    stamped = [
        msgspec.structs.replace(e, received=e.received or entry.received) for e in EVERY_FIELD
    ]
    table = parse([entry])
    assert table.schema == EVENT_SCHEMA
    assert by_id(table) == by_id(to_table(stamped))
    assert set(table["type"].to_pylist()) == EVENT_TYPES.keys()
    assert [name for name in EVENT_SCHEMA.names if table[name].null_count == len(table)] == []


def test_each_event_gets_the_received_of_its_own_entry():
    table = parse([LogEntry("", 1, batch(1, 2)), LogEntry("", 2, batch(3))])
    assert [row["received"].microsecond for row in by_id(table)] == [1, 1, 2]


numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
texts = st.text(max_size=10) | st.text(string.punctuation + "\n\r\0\u2028", max_size=10)


@given(
    user=texts,
    time=st.datetimes(datetime(1970, 1, 1), datetime(2999, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    value=st.floats(-1e15, 1e15),
    properties=st.dictionaries(texts, texts | numbers | st.lists(numbers, max_size=2), max_size=3),
)
def test_any_valid_event_comes_out_as_it_went_in(user, time, value, properties):
    sent = event(
        1, "survey", f"u{user}", time=time, received=time, value=value, properties=properties
    )
    assert list(from_table(parse([LogEntry("", 1, encode_batch([sent]))]))) == [sent]


def test_junk_from_a_power_cut_costs_only_its_own_lines(caplog):
    for junk in (b'{"type":"vis\n', b"\xff\xfe\n", b"{}\n", b'{"type":"../x","user":"a"}\n'):
        table = parse([LogEntry("", 1, batch(1) + junk + batch(2))])
        assert table["id"].to_pylist() == ["1", "2"]
    assert parse([LogEntry("", 1, b"\0\0\0" + batch(1))])["id"].to_pylist() == ["1"]
    assert caplog.text.count("Left out 1 damaged") == 4


def test_a_large_file_is_cut_only_between_lines():
    lines = batch(*range(20_000))
    pieces = list(whole_batches(lines + b'{"torn'))
    assert len(pieces) > 3
    assert all(piece.endswith(b"\n") for piece in pieces)
    assert b"".join(pieces) == lines
