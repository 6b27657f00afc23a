import json
from datetime import UTC, datetime

import msgspec
import pytest

from armwise.model.columns import EVENT_SCHEMA, to_table
from armwise.model.events import EVENT_TYPES, Event
from tests.support.logs import from_table


def decode(**fields):
    return msgspec.json.decode(json.dumps(fields), type=Event)


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(("sent", "kept"), [(42, "42"), ("42", "42"), (0, "0"), ("007", "007")])
def test_an_id_is_text_and_an_integer_means_its_digits(sent, kept):
    assert decode(type="visit", user=sent).user == kept


@pytest.mark.parametrize("user", [None, "", "  ", "undefined", "null", True, 4.5, "é" * 129])
def test_what_is_no_user_is_refused_by_name(user):
    with pytest.raises(msgspec.ValidationError, match="user"):
        decode(type="visit", user=user)


@pytest.mark.parametrize("item", [" ", "", "\u2003", "😀" * 65, "x" * 257])
def test_one_bad_item_among_sound_ones_is_refused(item):
    with pytest.raises(msgspec.ValidationError, match="items"):
        decode(type="impression", user="u", request="r", items=["a", item, "b"])


@pytest.mark.parametrize("item", [7, " a", "😀" * 64, "x" * 256])
def test_an_item_is_kept_as_sent_up_to_the_limit(item):
    event = decode(type="impression", user=item, request=item, items=["a", item], model=item)
    assert [event.user, event.request, event.items[1], event.model] == [str(item)] * 4


@pytest.mark.parametrize("time", ["2026-03-29T01:30:00+01:00", "2026-03-29T00:30:00Z", 1774744200])
def test_times_are_instants(time):
    assert decode(type="visit", user=1, time=time).time == datetime(2026, 3, 29, 0, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"type": "visit", "time": "2026-03-29T00:30:00"}, "`time` has no UTC offset"),
        ({"type": "visit", "time": 1774744200000}, "not milliseconds"),
        ({"type": "visit", "colour": "red"}, "unknown field `colour`"),
        ({"type": "visit", "properties": nested(9)}, "deeper than 8"),
        ({"type": "visit", "properties": {"a": "x" * 4096}}, "larger than 4096"),
        ({"type": "impression", "request": 1, "items": list(range(501))}, "items"),
        ({"type": "impression", "request": 1, "items": [1], "scores": [1, 2]}, "`scores` has 2"),
        ({"type": "impression", "request": 1, "items": [1], "teams": []}, "`teams` has 0"),
        ({"type": "conversion", "lines": [{"item": 1, "price": 2}, {"item": 2}]}, "only some"),
        ({"type": "refund", "order": 1, "value": -5}, "value"),
        ({"type": "refund", "order": "null", "value": 5}, "`order` is 'null'"),
        ({"type": "impression", "request": "undefined", "items": []}, "`request` is 'undefined'"),
    ],
)
def test_a_bad_event_names_its_cause(fields, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        decode(user="u", **fields)


@pytest.mark.parametrize("absent", [None, ""])
@pytest.mark.parametrize(
    ("required", "optional"),
    [
        ({"type": "click", "item": "a"}, "id request experiment"),
        ({"type": "conversion"}, "goal order currency"),
        ({"type": "impression", "request": "r", "items": []}, "experiment model"),
        ({"type": "exposure", "experiment": "e", "arm": "a"}, "checksum"),
        ({"type": "survey", "value": 1}, "question"),
    ],
)
def test_null_or_blank_in_an_optional_field_means_absent(required, optional, absent):
    sent = required | dict.fromkeys(optional.split(), absent)
    assert decode(user="u", **sent) == decode(user="u", **required)


def test_a_line_with_gaps_is_one_piece():
    line = {"item": "a", "price": 3, "quantity": None, "category": ""}
    assert decode(type="conversion", user="u", lines=[line]).value == 3


@pytest.mark.parametrize("word", ["undefined", "null", "None", "nan"])
def test_a_word_for_a_missing_id_does_not_make_two_purchases_one(word):
    event = decode(type="conversion", user="u", id=word, order=word)
    assert (event.id, event.order) == (None, None)


def test_properties_may_reach_the_depth_limit():
    assert decode(type="visit", user=1, properties=nested(8)).properties == nested(8)


def test_a_conversion_is_a_purchase_worth_its_lines_by_default():
    lines = [{"item": "a", "price": 2.5, "quantity": 2}, {"item": "b", "price": 1}]
    event = decode(type="conversion", user=1, lines=lines)
    assert (event.goal, event.value) == ("purchase", 6)


def test_every_field_of_every_type_has_a_column():
    fields = {name for kind in EVENT_TYPES.values() for name in kind.__struct_fields__}
    assert fields | {"type"} == set(EVENT_SCHEMA.names)


def test_events_survive_the_table():
    events = [
        decode(type="conversion", user=0, time=12, lines=[{"item": 3}], properties={"a": [1]}),
        decode(type="impression", user="a", request=1, items=[1, "b"], anchor={"item": 1}),
        decode(type="exposure", user="a", experiment="e", arm="x", attributes={"country": "SE"}),
    ]
    assert list(from_table(to_table(events))) == events
