"""One simulated experiment's users and events, as arrays and as the table that reports read.

Times are days from `START`. Every event is received at the moment it happens.
"""

from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.model.columns import EVENT_SCHEMA

KEY = "calibration"
# A Monday.
START = datetime(2026, 1, 5, tzinfo=UTC)
SLATE_SIZE = 10


def moment(days: float) -> datetime:
    """So many days after the start."""
    return START + timedelta(days=days)


def days_to(at: datetime) -> float:
    """The inverse of `moment`."""
    return (at - START) / timedelta(days=1)


@dataclass(frozen=True)
class Events:
    """Arrays with one value for each event. `user` is a position in the log's arrays of users."""

    user: np.ndarray
    time: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Orders(Events):
    value: np.ndarray
    # Made under the user's account, and not under the cookie that entered.
    elsewhere: np.ndarray
    # When the whole value was given back, or infinity.
    refunded: np.ndarray


@dataclass(frozen=True)
class Slates(Events):
    # One of its items was clicked, at once.
    clicked: np.ndarray
    fallback: np.ndarray


@dataclass(frozen=True)
class Log:
    """Users are in the order of their entry. The first of `arms` is the control."""

    arms: tuple[str, ...]
    entry: np.ndarray
    arm: np.ndarray
    # When the user's cookie was joined to their account, or infinity.
    signed_in: np.ndarray
    orders: Orders
    slates: Slates
    # On other lists than the experiment's, before entry too.
    other_clicks: Events
    # What this run added to the second arm's lift.
    drawn_lift: float = 0

    def of_users(self, kept: np.ndarray) -> Self:
        """Only the users of a mask, and their events."""
        position = kept.cumsum() - 1
        users = {name: getattr(self, name)[kept] for name in ("entry", "arm", "signed_in")}
        events = {}
        for name in ("orders", "slates", "other_clicks"):
            theirs = getattr(self, name)[kept[getattr(self, name).user]]
            events[name] = replace(theirs, user=position[theirs.user])
        return replace(self, **users, **events)

    def table(self) -> pa.Table:
        """The events, for `EventLog(tables=[...])`."""
        everyone = np.arange(len(self.entry))
        arms = pa.array(self.arms).take(self.arm)
        joined = np.flatnonzero(np.isfinite(self.signed_in))
        aliases = _ids("cookie", joined)
        parts = [
            _rows("exposure", _ids("cookie", everyone), self.entry, experiment=KEY, arm=arms),
            _rows("identify", _ids("account", joined), self.signed_in[joined], alias=aliases),
            *self._order_rows(),
            *self._list_rows(),
        ]
        table = pa.concat_tables(parts)
        ids = _ids("event", np.arange(len(table)))
        return table.set_column(EVENT_SCHEMA.get_field_index("id"), "id", ids)

    def _order_rows(self) -> list[pa.Table]:
        orders = self.orders
        users = pc.if_else(
            orders.elsewhere, _ids("account", orders.user), _ids("cookie", orders.user)
        )
        named = {"order": _ids("order", np.arange(len(users))), "value": pa.array(orders.value)}
        back = np.flatnonzero(np.isfinite(orders.refunded))
        refunds = {name: column.take(back) for name, column in named.items()}
        return [
            _rows("conversion", users, orders.time, goal="purchase", currency="EUR", **named),
            _rows("refund", users.take(back), orders.refunded[back], **refunds),
        ]

    def _list_rows(self) -> list[pa.Table]:
        slates, others = self.slates, self.other_clicks
        users = _ids("cookie", slates.user)
        requests = _ids("request", np.arange(len(users)))
        items = [f"item{place}" for place in range(SLATE_SIZE)]
        shown = {"items": items, "request": requests, "fallback": pa.array(slates.fallback)}
        hit = np.flatnonzero(slates.clicked)
        clicked = {"item": items[0], "request": requests.take(hit)}
        return [
            _rows("impression", users, slates.time, experiment=KEY, **shown),
            _rows("click", users.take(hit), slates.time[hit], experiment=KEY, **clicked),
            _rows("click", _ids("cookie", others.user), others.time, item="other"),
        ]


def _ids(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _rows(kind: str, user: pa.Array, days: np.ndarray, **given: object) -> pa.Table:
    """A field is an Arrow array, or one value for all rows."""
    if not len(user):
        return EVENT_SCHEMA.empty_table()
    micros = round(START.timestamp() * 1e6) + np.round(days * 86_400e6).astype(np.int64)
    time = pa.array(micros, EVENT_SCHEMA.field("time").type)
    given |= {"type": kind, "user": user, "time": time, "received": time}
    columns = [
        value
        if isinstance(value := given.get(field.name), pa.Array)
        else pa.repeat(pa.scalar(value, field.type), len(user))
        for field in EVENT_SCHEMA
    ]
    return pa.Table.from_arrays(columns, schema=EVENT_SCHEMA)
