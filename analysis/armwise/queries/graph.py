"""Every SQL step, with what it reads and the columns that it gives. The order follows from that.

A step is a file under sql/STAGE. It can name no table but its inputs, which it gets as variables.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from armwise.metrics.quantities import Rows
from armwise.model.events import EVENT_TYPES

Stage = Literal["events", "people", "rows", "moments"]
# A table is kept until no later step reads it, a view is run at each read, and a query's few rows
# go to Python. A walk is a table of aliases, each followed to the end of its chain.
Form = Literal["table", "view", "query", "walk"]


@dataclass(frozen=True)
class Step:
    """In `inputs` and `columns`, words are apart by spaces. "…" stands for columns that vary."""

    name: str
    stage: Stage
    form: Form
    inputs: str
    columns: str
    # By default the step's name, less its `member`.
    file: str | None = None
    # For one of a family of steps: its type of event, or its kind of rows.
    member: str | None = None
    # If this input has no rows, the step has none either and is not run.
    only_with: str | None = None

    @property
    def family(self) -> str:
        """Its name without its member."""
        return self.name.removesuffix(f"_{self.member}")


def _of_each(members: Iterable[str], steps: Callable[[str], Iterable[Step]]) -> Iterator[Step]:
    return (step for member in members for step in steps(member))


def _all(family: str, members: Iterable[str] = EVENT_TYPES) -> str:
    return " ".join(f"{family}_{member}" for member in members)


# The type of event behind each kind of rows that is no more than its events.
PLAIN_ROWS: dict[Rows, str] = {
    "exposures": "exposure",
    "identifies": "identify",
    "ratings": "rating",
    "refunds": "refund",
    "surveys": "survey",
    "visits": "visit",
}
ROWS: tuple[Rows, ...] = get_args(Rows)

_EVENT = "row_id user_id id time received …"
_PERIODS = "known_at_entry in_window in_history"


def _event_steps(kind: str) -> Iterator[Step]:
    def step(family: str, form: Form, inputs: str, columns: str, only_with: str = "") -> Step:
        own, first = _all_of(inputs, kind), _all_of(only_with, kind) or None
        return Step(f"{family}_{kind}", "events", form, own, columns, member=kind, only_with=first)

    yield step("repeated_keys", "table", "log", "repeated_key", only_with="log")
    yield step("copies", "table", "log repeated_keys", "row_id place tied", "repeated_keys")
    yield step("ties", "table", "copies", "row_id", only_with="copies")
    yield step("repeats", "table", "log copies ties", "row_id", only_with="copies")
    yield step("once", "view", "log repeats", _EVENT)
    yield step("inventory", "query", "once", "events late last_time last_received …")
    yield step("in_order", "query", "once links!", "user_id id time received …")
    yield step("events_of_some", "table", "once some_ids!", _EVENT)
    yield step("known_then", "view", "once", _EVENT)


def _all_of(families: str, kind: str) -> str:
    """The steps of one type of event. A name that ends with "!" is of no type."""
    names = (name[:-1] if name.endswith("!") else f"{name}_{kind}" for name in families.split())
    return " ".join(names)


def _events(name: str, form: Form, inputs: str, columns: str) -> Step:
    return Step(name, "events", form, inputs, columns)


_EVENTS = (
    *_of_each(EVENT_TYPES, _event_steps),
    _events("last_event", "query", _all("log"), "time received"),
    _events("goals", "query", "once_conversion", "goal"),
    _events("named_arms", "query", "once_exposure", "experiment arm checksum exposures"),
    _events("refund_lags", "query", "once_conversion once_refund", "ordered lag known orders"),
    _events("late_news", "table", _all("once"), "user_id time known"),
    _events("late_days", "query", "late_news", "first_day last_day"),
)


def _people(name: str, form: Form, inputs: str, columns: str, only_with: str | None = None) -> Step:
    return Step(name, "people", form, inputs, columns, only_with=only_with)


_PEOPLE = (
    _people("claims", "table", "once_identify", "alias user_id time"),
    _people("shared_ids", "view", "claims", "user_id aliases"),
    _people("first_claims", "table", "claims shared_ids", "alias person time"),
    _people("links", "walk", "first_claims", "alias person …"),
    _people("entry_exposures", "view", "once_exposure", "user_id arm time received checksum …"),
    _people("any_events", "view", _all("once"), "user_id arm time received"),
    _people(
        "entrants",
        "table",
        "entry_exposures links",
        "uid person entry_id arm entered entry_received mixed …",
    ),
    _people("entrants_claims", "table", "first_claims links entrants", "uid alias person early"),
    _people("early_claims", "view", "entrants_claims", "alias person"),
    _people("early_links", "walk", "early_claims", "alias person …"),
    _people(
        "members",
        "table",
        "entrants links early_links",
        "user_id uid entered closes known_at_entry",
    ),
    _people("largest_shared_ids", "query", "shared_ids", "user_id aliases"),
    _people("entry", "query", "entrants", "arm users first_entry first_received mixed …"),
    _people("unmatched_conversions", "query", "once_conversion members", "conversions unmatched"),
    _people("ids_of_news", "table", "late_news", "user_id"),
    _people("linked_ids", "table", "some_ids claims", "user_id"),
)


def _rows(name: str, form: Form, inputs: str, columns: str) -> Step:
    return Step(name, "rows", form, inputs, f"uid {columns}")


def _tally_steps(rows: str) -> Iterator[Step]:
    def step(family: str, form: Form, inputs: str, columns: str) -> Step:
        return Step(f"{family}_{rows}", "rows", form, inputs, f"uid {columns}", member=rows)

    yield step("terms", "view", rows, "time known_at_entry …")
    yield step("timeline", "table", f"terms_{rows}", "time known_at_entry …")
    yield step("tallies", "table", f"terms_{rows}", "…")


_ROWS = (
    *(
        Step(rows, "rows", "view", f"once_{kind} members", "uid time age …", "plain_events", kind)
        for rows, kind in PLAIN_ROWS.items()
    ),
    _rows(
        "orders",
        "table",
        "once_conversion once_refund members",
        f"time goal value currency refunded {_PERIODS} …",
    ),
    _rows("valued_orders", "table", "orders", "time currency"),
    Step("main_currency", "rows", "table", "valued_orders", "currency currencies"),
    _rows("conversions", "view", "orders main_currency", f"time goal purchase net {_PERIODS} …"),
    _rows("activity", "view", "once_exposure once_visit orders members", f"time age {_PERIODS}"),
    _rows("slates", "view", "once_impression members", f"slate time size ours {_PERIODS} …"),
    _rows("bought", "table", "conversions", "time known_at_entry item price amount category"),
    _rows("sent_clicks", "table", "once_click members", "click time item request named …"),
    _rows("engaged", "table", "sent_clicks bought ratings", "item"),
    _rows("shown", "table", "slates engaged", "slate time request ours in_window item rank team …"),
    _rows("matches", "table", "sent_clicks shown", "click time found_request shown_at …"),
    _rows("requests", "table", "slates matches", "request time ours"),
    _rows("clicks", "table", "matches requests", f"time item request ours unmatched {_PERIODS} …"),
    _rows("clicked", "view", "clicks", f"request item team time {_PERIODS}"),
    _rows("lines", "view", "bought shown clicks", "time amount shown cross_sell up_sell …"),
    _rows("credits", "view", "bought clicks clicked", f"time team purchase {_PERIODS}"),
    _rows("places", "view", "slates", f"time team weight {_PERIODS}"),
    _rows("predictions", "view", "shown ratings", f"time rating prediction {_PERIODS}"),
    _rows("scores", "view", "bought shown clicks ratings", f"time {_PERIODS} …"),
    Step("explored", "rows", "query", "slates clicked entrants", "user_id arm request time …"),
    *_of_each(ROWS, _tally_steps),
    _rows(
        "person_rows",
        "table",
        f"entrants entrants_claims {_all('tallies', ROWS)}",
        "person arm entered entry_received mixed signed_in …",
    ),
    _rows("replaced_people", "table", "former some_ids", ""),
    _rows("merged", "view", "former replaced_people fresh", "…"),
)


def _moments(name: str, form: Form, inputs: str, columns: str) -> Step:
    return Step(name, "moments", form, inputs, columns)


_PANEL = "once_impression members panel"
_MOMENTS = (
    _moments("chosen", "view", f"person_rows {_all('timeline', ROWS)}", "uid arm entered …"),
    _moments("user_counts", "query", "chosen", "arm users"),
    _moments("entry_days", "query", "chosen", "day users time_of_day"),
    _moments("pools", "query", "chosen", "…"),
    _moments("sums", "query", "chosen", "group_key arm …"),
    _moments("values", "query", "chosen", "entered numerator denominator covariate"),
    _moments("commonest", "query", "chosen", "value"),
    _moments("currencies", "query", "chosen valued_orders main_currency", "currency orders …"),
    _moments("samples", "view", "chosen timeline_slates", "uid group_key arm value"),
    _moments("quantiles", "table", "samples", "group_key arm quantiles"),
    _moments("below_quantile", "query", "samples quantiles", "group_key arm quantiles n …"),
    _moments("user_days", "table", f"chosen {_all('timeline', ROWS)}", "uid arm entry_day day n"),
    _moments("daily_counts", "query", "user_days", "arm day age events clustering"),
    _moments("panel", "table", "chosen", "uid arm slates taken fold"),
    _moments("cut_users", "table", "members panel", "user_id uid entered closes taken"),
    Step(
        *("spare_slates", "moments", "table", "once_impression cut_users", "slate"),
        only_with="cut_users",
    ),
    _moments("item_counts", "table", f"{_PANEL} spare_slates", "arm fold item times"),
    _moments("catalogue", "query", "item_counts once_click once_rating once_conversion", "items"),
    _moments("item_histogram", "query", "item_counts", "arm fold total part items"),
)

STEPS = {step.name: step for step in (*_EVENTS, *_PEOPLE, *_ROWS, *_MOMENTS)}


def steps_before(
    targets: Iterable[str], without: Callable[[str], bool] = lambda name: False
) -> list[str]:
    """The targets and all that they read, each after its inputs. Given tables are no steps."""
    found: dict[str, None] = {}

    def visit(name: str) -> None:
        if name in STEPS and name not in found and not without(name):
            for needed in STEPS[name].inputs.split():
                visit(needed)
            found[name] = None

    for target in targets:
        visit(target)
    return list(found)


def event_types_behind(rows: Iterable[str]) -> set[str]:
    """The types of event that can change some kinds of rows."""
    steps = (STEPS[name] for name in steps_before(rows))
    return {step.member for step in steps if step.family == "once" and step.member}
