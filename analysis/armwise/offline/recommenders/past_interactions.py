"""Interactions from a table of ratings or clicks, or from Armwise's own log."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from armwise.errors import InputError
from armwise.files.names import listed
from armwise.files.tables import Column, Source, Table, read_table
from armwise.model.events import EVENT_TYPES, PURCHASE
from armwise.offline.columns import (
    CLICK,
    ITEM,
    OUTCOME,
    RATING,
    RELEVANCE,
    SCORE,
    TIME,
    USER,
    others,
    possible_grades,
    possible_times,
    unary_notes,
)
from armwise.offline.recommenders.interactions import Interactions, Numbers
from armwise.offline.table_shape import no_matrix, refuse_narrow_matrix, without_missing
from armwise.queries.extracts import clean_events
from armwise.queries.source import EventLog
from armwise.reporting.checks import unreadable_rows

# In place of the name of a column of ratings or times.
NO_COLUMN = "none"

# MovieLens's older files, Amazon's and FilmTrust's have no header.
_HEADERLESS = {
    2: ("user", "item"),
    3: ("user", "item", "third"),
    4: ("user", "item", "rating", "time"),
}


@dataclass(frozen=True, kw_only=True)
class Names:
    """The columns of a table, where they have unusual names."""

    user: str | None = None
    item: str | None = None
    rating: str | None = None
    time: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Interactions, with the rows that they came from: `table` is what their `row` points into."""

    name: str
    interactions: Interactions
    table: pa.Table
    notes: tuple[str, ...] = ()
    # Where no times were read: a column that may hold them.
    possible_time: str | None = None


def read_dataset(source: Source, names: Names, name: str = "the data") -> Dataset:
    """A table of user and item, with a rating and a time where it has them."""
    user = Column(names.user) if names.user else USER
    item = Column(names.item) if names.item else ITEM
    with no_matrix(source, name, item):
        table = read_table(source, [user, item], name=name, headerless=_HEADERLESS)
    _refuse_event_log(table)
    table = table if table.has_header else _with_fields_named(table, names)
    table = without_missing(without_missing(table, user), item)
    time, rating = _column(table, names.time, TIME), _column(table, names.rating, RATING)
    possible_time = None
    if not (time or names.time):
        possible_time = possible_times(table, others(table, user, item, rating))
    graded = bool(rating or names.rating)
    flag = table.find(CLICK) or (None if graded else _yes_or_no(table))
    table = _only_flagged(table, flag) if flag else table
    if not graded:
        unread = others(table, user, item, time, flag)
        # Beside clicks, a `score` is the model's own.
        named = None if flag else table.find(RELEVANCE) or table.find(SCORE)
        _refuse_unnamed_ratings(table, named or possible_grades(table, unread))
        table = replace(table, notes=table.notes + unary_notes(table, unread))

    columns = {"user": table.ids(user), "item": table.ids(item)}
    # Some tools want a rating of 1 on every click.
    if rating and not pc.all(pc.equal(ratings := table.numbers(rating), 1)).as_py():
        columns["rating"] = ratings
    if time:
        columns["time"] = table.times(time)
    taken = {"", "user", "item", "rating", "time", *map(table.find, (user, item)), rating, time}
    rest = {column: table.arrow[column] for column in table.columns if column not in taken}
    dataset = _dataset(table.name, pa.table(columns | rest), table.notes)
    return replace(dataset, possible_time=possible_time)


def log_dataset(log: EventLog, liked: float, before: datetime | None = None) -> Dataset:
    """What the live report counts as relevant: clicks, purchases and ratings of `liked` or more."""
    parts = []
    for batch in clean_events(log, types=("click", "conversion", "rating")):
        if before is not None:
            batch = batch.filter(pc.less(batch["time"], before))
        # A click has no `value`.
        direct = pc.and_(
            batch["item"].is_valid(), pc.greater_equal(batch["value"], liked).fill_null(True)
        )
        parts.append(batch.select(["user", "item", "time"]).filter(direct))
        orders = batch.filter(pc.equal(batch["goal"], PURCHASE))
        lines = orders.select(["user", "time"]).take(pc.list_parent_indices(orders["lines"]))
        parts.append(lines.add_column(1, "item", pc.list_flatten(orders["lines"]).field("item")))
    when = f" before {before:%Y-%m-%d %H:%M} UTC" if before else ""
    if not sum(map(len, parts)):
        raise InputError(
            f"the log has no click, purchase line or liked rating{when}: bring in past events "
            "with `armwise import`"
        )
    note = f"Clicks, items bought and ratings of {liked:g} or more all count alike."
    return _dataset(f"the log{when}", pa.Table.from_batches(parts), (*log_notes(log), note))


def log_notes(log: EventLog) -> tuple[str, ...]:
    """What was left out or assumed in reading files of events."""
    check = unreadable_rows(log.problems)
    return (check.detail,) if check and check.detail else ()


def _column(table: Table, given: str | None, usual: Column) -> str | None:
    if given is None:
        return table.find(usual)
    return None if given == NO_COLUMN else table.require(given)


def _with_fields_named(table: Table, names: Names) -> Table:
    """A third and last field is told by its values. The order is a guess, so it is said."""
    fields = table.columns
    last = table.text(fields[-1])[:2]
    if pc.match_substring_regex(last, r"\d").to_pylist() == [False, True]:
        raise InputError(
            f"{table.where(0)} looks like a header with no `user` or `item`: give their columns' "
            "names as --user and --item"
        )
    if len(fields) == 4:
        refuse_narrow_matrix(table)
    if "third" in fields and "third" not in (names.rating, names.time):
        is_time, is_rating = possible_times(table, ["third"]), possible_grades(table, ["third"])
        if not is_time:  # words there may be the rest of an item's name, cut at a space
            table.numbers("third", blank_ok=True)
        fields[2] = "time" if is_time else "rating" if is_rating else "third"
    note = f"{table.name} has no header, so its fields are read as {listed(fields)}."
    return replace(table, arrow=table.arrow.rename_columns(fields), notes=(*table.notes, note))


def _seconds(times: pa.ChunkedArray) -> Numbers:
    return np.asarray(times.cast(pa.int64()), np.float64) / 1e6


def _dataset(name: str, table: pa.Table, notes: tuple[str, ...]) -> Dataset:
    ratings = table["rating"] if "rating" in table.column_names else None
    times = _seconds(table["time"]) if "time" in table.column_names else None
    return Dataset(
        name, Interactions.of(table["user"], table["item"], ratings, times), table, notes
    )


def _refuse_event_log(table: Table) -> None:
    if column := table.find("type"):
        types = set(pc.unique(table.text(column)).to_pylist())
        if types <= set(EVENT_TYPES) and not types <= {"click", "conversion"}:
            raise InputError(f"{table.name} holds Armwise's own events: pass it as --events")


def _yes_or_no(table: Table) -> str | None:
    """A column such as `label`, if it holds only 0 and 1."""
    column = table.find(RELEVANCE) or table.find(OUTCOME)
    levels = pc.unique(table.numbers_or_null(column)).to_pylist() if column else []
    return column if set(levels) <= {0, 1} else None


def _only_flagged(table: Table, column: str) -> Table:
    """A log of what was shown has rows for the items that nobody took."""
    taken = np.asarray(table.numbers(column)) > 0
    if not taken.any():
        raise InputError(f"{table.name}: `{column}` is 0 in every row, so nothing was clicked")
    if taken.all():
        return table
    note = f"Rows with a `{column}` of 0 are left out: {(~taken).sum():,}."
    return replace(table.filter(taken), notes=(*table.notes, note))


def _refuse_unnamed_ratings(table: Table, column: str | None) -> None:
    if column:
        raise InputError(
            f"{table.name} has no `rating` column, but `{column}` could be one: give "
            f"--rating '{column}', or --rating {NO_COLUMN} if every row is a click or purchase"
        )
