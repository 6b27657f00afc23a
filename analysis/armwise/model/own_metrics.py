"""Metrics that analysts declare: in a plan, or once for all experiments."""

from dataclasses import replace
from typing import Annotated, Literal

import msgspec

from armwise.errors import InputError
from armwise.metrics.metric import Better, Metric, Need
from armwise.metrics.quantities import DAY, Rows, Tally, sql_text
from armwise.model.events import PURCHASE
from armwise.model.filters import (
    OF_THE_LIST,
    PROPERTY,
    Field,
    FieldName,
    Text,
    Wanted,
    field_of,
    fields_by_name,
    reaches_rank,
)
from armwise.model.values import MAX_MAGNITUDE

# It names a column of a spreadsheet and a Prometheus label.
OwnName = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$(?!\n)", max_length=60)]
WindowDays = Annotated[float, msgspec.Meta(gt=0, le=366)]
_Filters = Annotated[dict[FieldName, Wanted], msgspec.Meta(max_length=10)]

_ROWS: dict[str, Rows] = {
    "impression": "slates",
    "click": "clicks",
    "conversion": "conversions",
    "visit": "visits",
    "rating": "ratings",
    "survey": "surveys",
    "action": "actions",
}
_DAY_IN_UTC = Field("day", f"(time - time % {DAY})", "text")


class Selection(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """Some of a user's events: counted, or with `of`, added up."""

    event: Literal["impression", "click", "conversion", "visit", "rating", "survey", "action"]
    goal: Text | None = None
    # Of actions. None takes them all.
    name: Text | None = None
    # Property -> the value it must have, a list of such values, or a range.
    where: _Filters = {}
    # The same for the event's own fields.
    fields: _Filters = {}
    # A field, or `properties.NAME`.
    of: FieldName | None = None
    # Also impressions and clicks that are not the experiment's.
    all_lists: bool = False
    # The most that one user counts for.
    cap: Annotated[float, msgspec.Meta(gt=0, le=MAX_MAGNITUDE)] | None = None

    def __post_init__(self) -> None:
        if self.goal is not None and self.event != "conversion":
            raise InputError('`goal` needs `event` to be "conversion"')
        if self.name is not None and self.event != "action":
            raise InputError('`name` needs `event` to be "action"')
        if self.all_lists and self.event not in ("impression", "click"):
            raise InputError('`all_lists` needs `event` to be "impression" or "click"')
        for name in ("goal", "name"):
            if getattr(self, name) is not None and name in self.fields:
                raise InputError(f"`{name}` is also in `fields`: keep one of the two")
        self._filters()
        if (of := self._of) and of.within:
            raise InputError(f"`of` names {of.name!r}, of which an event has many: name one value")
        if of and self._needs_a_number and of.holds not in ("a number", "anything"):
            raise InputError(
                f'`of` names {of.name!r}, which is no number: to count its values, use "distinct"'
            )

    @property
    def of_slates(self) -> bool:
        """Whether these events can come only from the experiment's lists."""
        return self.event in ("impression", "click") and not self.all_lists

    @property
    def is_money(self) -> bool:
        """Whether it reads the values of conversions as amounts."""
        return self.event == "conversion" and self.of == "value" and self._needs_a_number

    @property
    def misplaced(self) -> dict[str, str]:
        """Each key of `where` that is also the name of a field, with what to do about that."""
        return {
            name: f"`where` filters on properties, but `{name}` is also a field of the "
            f'{self.event}: filter on the field in `fields`, or on "{PROPERTY}{name}" there'
            for name in self.where
            if name in fields_by_name(self.event)
        }

    def tally(self, window_days: float | None) -> Tally:
        """The count or sum for one user, in the plan's window or in one of its own."""
        conditions = [*["ours"] * self.of_slates, *self._filters().values()]
        if window_days:
            conditions.append(f"age < {round(window_days * DAY)}")
        return Tally(
            _ROWS[self.event],
            "count" if self.of is None else "sum" if self._needs_a_number else "distinct",
            "net" if self.is_money else self._value,
            " AND ".join(conditions) or "TRUE",
            "after" if window_days else "window",
            self.cap,
        )

    def needs(self) -> list[Need]:
        """What the log must hold: the events, a match for each field alone, and one for all."""
        filters = self._filters()
        if self._of:
            filters[self._of.name] = (
                f"{filters.get(self._of.name, 'TRUE')} AND {self._value} IS NOT NULL"
            )
        of_lists = {}
        if self.event == "click":
            # Only the matching of clicks to lists finds these, so the lists answer for them.
            of_lists = {name: filters.pop(name) for name in OF_THE_LIST if name in filters}
            if "rank" in of_lists:
                of_lists["rank"] = reaches_rank(self.fields.get("rank", 1))
        found = self._needs_of(self.event, filters)
        return found + self._needs_of("impression", of_lists) if of_lists else found

    def _needs_of(self, event: str, filters: dict[str, str]) -> list[Need]:
        events, always = f"`{event}` events", "TRUE"
        if event == "impression" and self.of_slates:
            events, always = f"{events} that name the experiment", "ours"
        of_type = Need(events, ((event, always),))
        found = [of_type]
        for name in filters.keys() & {"goal", "name"}:
            always, given = filters.pop(name), getattr(self, name)
            if name in self.fields:
                events += f" with a matching `{name}`"
            elif given:
                events += f" of the goal {given}" if name == "goal" else f" named {given}"
            field = name if given or name in self.fields else None
            found = [replace(of_type, send=events)]
            found.append(Need(events, ((event, always),), tuple(found), field))
        of_kind = tuple(found)
        for name, sql in filters.items():
            send = f"{events} with a matching `{name}`"
            if name.startswith(PROPERTY) and (advice := self.misplaced.get(name[len(PROPERTY) :])):
                send += f" ({advice})"
            found.append(Need(send, ((event, f"{always} AND {sql}"),), of_kind, name))
        if len(filters) > 1:
            send = f"{events} that match {' and '.join(f'`{name}`' for name in filters)} at once"
            together = " AND ".join([always, *filters.values()])
            found.append(Need(send, ((event, together),), tuple(found), ", ".join(filters)))
        return found

    def _filters(self) -> dict[str, str]:
        """SQL by the name of the field."""
        wanted = {PROPERTY + name: one for name, one in self.where.items()}
        if twice := wanted.keys() & self.fields.keys():
            raise InputError(f"`where` and `fields` both name {min(twice)!r}: keep one of the two")
        if self.name is not None:
            wanted["name"] = self.name
        found = {
            name: field_of(self.event, name, "fields").matches(one)
            for name, one in (wanted | self.fields).items()
        }
        if self.event == "conversion":
            found.setdefault("goal", f"goal = {sql_text((self.goal or PURCHASE).strip().lower())}")
        return found

    @property
    def _needs_a_number(self) -> bool:
        return True

    @property
    def _of(self) -> Field | None:
        if self.of is None:
            return None
        return _DAY_IN_UTC if self.of == "day" else field_of(self.event, self.of, "of")

    @property
    def _value(self) -> str:
        if (of := self._of) is None:
            return "1"
        return of.number if self._needs_a_number else of.sql


class OwnMetric(Selection, frozen=True, kw_only=True):
    """What is measured of the selected events.

    Per user, their `count`, their `sum` or their `distinct` values; the `share` of users with one;
    the `ratio` of two counts or sums; or a `quantile` of the events' values.
    """

    kind: Literal["count", "sum", "share", "ratio", "distinct", "quantile"]
    # A ratio's denominator.
    per: Selection | None = None
    # A quantile's level: 0.5 is the median.
    level: Annotated[float, msgspec.Meta(ge=0.001, le=0.999)] | None = None
    # In place of the plan's window. Only users who have had all of it count.
    window_days: WindowDays | None = None
    better: Better = "higher"
    about: Annotated[str, msgspec.Meta(max_length=200)] = ""
    # It is a plan's copy of the shared metric of its name, which it follows until the start.
    shared: bool = False

    def __post_init__(self) -> None:
        for kind, field in (("ratio", "per"), ("quantile", "level")):
            if (self.kind == kind) != (getattr(self, field) is not None):
                raise InputError(
                    f'`{field}` and `kind` = "{kind}" go together: give both or neither'
                )
        if self.kind in ("sum", "distinct", "quantile") and self.of is None:
            example = '"day", "item"' if self.kind == "distinct" else '"value"'
            raise InputError(
                f'`kind` "{self.kind}" needs `of`, such as {example} or "{PROPERTY}NAME"'
            )
        if self.kind in ("count", "share") and self.of is not None:
            raise InputError(f'`kind` "{self.kind}" takes no `of`: use "sum" or "distinct"')
        if self.kind in ("share", "quantile") and self.cap is not None:
            raise InputError(f'`kind` "{self.kind}" takes no `cap`, which limits a count or a sum')
        super().__post_init__()

    @property
    def selections(self) -> list[Selection]:
        """Its own, and that of a ratio's denominator."""
        return [self, self.per] if self.per else [self]

    @property
    def _needs_a_number(self) -> bool:
        return self.kind != "distinct"

    def as_metric(self, name: str) -> Metric:
        """The declaration that the queries compute."""
        days, binary = self.window_days, self.kind == "share"
        numerator, denominator = self.tally(days), self.per.tally(days) if self.per else None
        if self.kind == "quantile":
            denominator = replace(numerator, how="count")
        money = any(selection.is_money for selection in self.selections)
        return Metric(
            name=name,
            about=self.about or self._described(),
            numerator=replace(numerator, how="any") if binary else numerator,
            denominator=denominator,
            unit="share" if binary else "money" if money else "number",
            binary=binary,
            better=self.better,
            of_slates=any(selection.of_slates for selection in self.selections),
            needs=tuple(need for selection in self.selections for need in selection.needs()),
            period_days=int(days) if days and days == int(days) else days,
            statistic="quantile" if self.level else "ratio",
            level=self.level or Metric.level,
        )

    def _described(self) -> str:
        events = f"{self.name or self.goal or self.event} events"
        per_user = f"per user, at most {self.cap:g} each" if self.cap else "per user"
        said = {
            "count": f"Number of {events} {per_user}",
            "sum": f"Sum of {self.of} in {events} {per_user}",
            "distinct": f"Distinct values of {self.of} in {events} {per_user}",
            "share": f"Share of users with {events}",
            "ratio": f"A ratio of {events} to {self.per and self.per.event} events",
            "quantile": f"The {self.level} quantile of {self.of} in {events}",
        }[self.kind]
        if filtered := [*self.where, *self.fields]:
            said += f", filtered by {', '.join(filtered)}"
        if self.window_days:
            said += f", up to day {self.window_days:g} after entry"
        return said
