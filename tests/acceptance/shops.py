"""Shops of tens of thousands of users, made column by column. Times are in days from the start."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.model.columns import EVENT_SCHEMA
from armwise.queries.source import EventLog
from armwise.reporting.api import report
from tests.support.logs import KEY, START, at, experiment


class Shop:
    """Users who enter at the given times. Those in `treated` have arm b, the others a."""

    def __init__(self, users, seed=0, *, days=28, entered=None, checksum=None, received=None):
        self.rng = np.random.default_rng([seed, users])
        self.size = users
        self.entered = self.rng.uniform(0, days, users) if entered is None else entered(self.rng)
        self.treated = self.rng.random(users) < 0.5
        self.cookies = np.char.add("cookie-", np.arange(users).astype(str))
        self.accounts = np.char.add("account-", np.arange(users).astype(str))
        self.tables = []
        arms = np.where(self.treated, "b", "a")
        fields = {"experiment": KEY, "arm": arms, "checksum": checksum}
        self.add(
            "exposure", self.cookies, self.entered, received=received and received(self), **fields
        )

    def by_arm(self, a, b):
        return np.where(self.treated, b, a)

    def some(self, chance):
        return self.rng.random(self.size) < chance

    def during(self, days=7):
        """For each user, a moment in their first days."""
        return self.entered + self.rng.uniform(0, days, self.size)

    def values(self):
        return self.rng.lognormal(3.5, 0.6, self.size).round(2)

    def add(self, kind, users, days, where=None, received=None, **fields):
        """An event for each user, or for those `where`. A field is one value, or one for each."""
        rows = np.flatnonzero(np.ones(len(users), dtype=bool) if where is None else where)
        fields |= {"type": kind, "user": users, "time": _instants(days)}
        fields["received"] = _instants(days if received is None else received)
        columns = []
        for field in EVENT_SCHEMA:
            value = fields.get(field.name)
            if isinstance(value, np.ndarray | pa.Array):
                columns.append(pa.array(value).take(rows).cast(field.type))
            else:
                columns.append(pa.repeat(pa.scalar(value, field.type), len(rows)))
        self.tables.append(pa.table(columns, schema=EVENT_SCHEMA))
        return self

    def buy(self, who, days=None, users=None, **fields):
        days = self.during() if days is None else days
        fields = {"goal": "purchase", "value": self.values(), "currency": "EUR"} | fields
        return self.add("conversion", self.cookies if users is None else users, days, who, **fields)

    def show(self, request, days, where=None, **fields):
        fields = {"experiment": KEY, "request": request, "items": ["p", "q"]} | fields
        return self.add("impression", self.cookies, days, where, **fields)

    def sign_in(self, who, days):
        return self.add("identify", self.accounts, days, who, alias=self.cookies)

    def log(self, until=None):
        """With `until`, the export of that day."""
        table = pa.concat_tables(self.tables)
        return EventLog(tables=[table.filter(pc.field("received") < at(until)) if until else table])

    def report(self, day=60, **fields):
        return report(experiment(**fields), self.log(), at(day))


def _instants(days):
    return int(START.timestamp()) * 10**6 + np.round(days * 86_400e6).astype(np.int64)
