"""Small event logs, written by hand with times in days from the experiment's start."""

from datetime import UTC, datetime, timedelta

import msgspec

from armwise.model.columns import as_sent, to_table
from armwise.model.events import Event
from armwise.queries.source import EventLog
from armwise.reporting.api import report

START = datetime(2026, 3, 2, tzinfo=UTC)  # a Monday
KEY = "feed"
MINUTE, HOUR = 1 / 1440, 1 / 24


def at(days):
    return START + timedelta(days=days)


def experiment(arms=("a", "b"), **fields):
    arms = [{"name": arm} if isinstance(arm, str) else arm for arm in arms]
    return {"key": KEY, "control": arms[0]["name"], "arms": arms, "start": START} | fields


def event(type, user, day, received=None, **fields):
    """It has no id unless given one, and so is never a duplicate."""
    received = day if received is None else received
    return {"type": type, "user": user, "time": at(day), "received": at(received)} | fields


def exposure(user, arm, day=0, **fields):
    return event("exposure", user, day, **{"experiment": KEY, "arm": arm} | fields)


def impression(user, day, request, items, **fields):
    fields = {"experiment": KEY, "request": request, "items": list(items)} | fields
    return event("impression", user, day, **fields)


def click(user, day, item, request=None, **fields):
    return event("click", user, day, item=item, request=request, **fields)


def purchase(user, day, value=None, **fields):
    return event("conversion", user, day, value=value, **fields)


def identify(user, alias, day, **fields):
    return event("identify", user, day, alias=alias, **fields)


def moved(events, key, start):
    """A small shop's events as JSON, for an experiment of another key and start."""
    for row in events:
        own = {name: f"{key}-{row[name]}" for name in ("user", "order") if name in row}
        own |= dict.fromkeys(("time", "received"), row["time"] + (start - START))
        own |= {"experiment": key} if "experiment" in row else {}
        yield msgspec.to_builtins(row | own)


def table_of(events):
    return to_table(msgspec.convert(events, list[Event]))


def log_of(events):
    return EventLog(tables=[table_of(events)])


def report_of(events, day=30, **fields):
    """The report of `experiment(**fields)` on that day."""
    return report(experiment(**fields), log_of(events), at(day))


def means(made, metric):
    """A metric's value in each arm, in order."""
    return [value.mean for value in made.metrics[metric].arms.values()]


def sizes(made, metric):
    return [value.n for value in made.metrics[metric].arms.values()]


def from_table(table):
    """The events that a table of the archive's columns holds."""
    return (msgspec.convert(fields, Event) for fields in as_sent(table))
