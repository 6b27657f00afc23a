import json

import msgspec
import pyarrow as pa

from armwise.files.events import read_events
from armwise.files.events.mapping import mapping_of
from armwise.files.problems import Problems
from tests.support.logs import from_table


def json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def read(*sources, problems=None, latest=None, **mapping):
    """The events in a fixed order. With no `problems` to hold them, no row may be bad."""
    found = Problems() if problems is None else problems
    days = list(read_events(sources, found, mapping_of(mapping), latest=latest))
    assert problems is not None or not found.count, found.summary()
    order = [(name, "ascending") for name in ("type", "user", "time", "id")]
    return pa.concat_tables(day.events for day in days).sort_by(order).combine_chunks()


def fields(*sources, **options):
    return msgspec.to_builtins(list(from_table(read(*sources, **options))))
