"""From a filled-in form to a definition. The model does the checking."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec.structs import asdict, replace
from wtforms import Field

from armwise.errors import InputError
from armwise.model.arm import Arm
from armwise.model.definition import Definition, Key
from armwise.model.experiment import Experiment
from armwise.model.own_metrics import OwnMetric
from armwise.model.plan import Plan
from armwise.model.shared_metrics import copies_of
from armwise.model.values import PlacementName
from armwise_service.console.drafts.form import DraftForm, shown_values
from armwise_service.console.form_fields import blame, blame_named, has_errors

T = TypeVar("T")


def read_draft(
    form: DraftForm, base: Definition, shared: Mapping[str, OwnMetric] | None = None
) -> Experiment | None:
    """`base` with the form's values over it, or None with each error beside its field."""
    form.validate()
    _check_basics(form)
    arms = [_arm(row.form, base) for row in form.arms]
    plan = _plan(form, _with_shared(base.plan, form, shared or {}))
    if has_errors(form):
        return None

    # A forced user follows their arm to its new name.
    origins = ((_origin(row.form, base), row.form.arm.data) for row in form.arms)
    renamed = {origin.name: name for origin, name in origins if origin}
    edited = {
        "key": form.key.data,
        "hypothesis": form.hypothesis.data,
        "design": form.design.data,
        "placements": _placements(form),
        "control": next(
            row.form.arm.data for row in form.arms if row.form.origin.data == form.control.data
        ),
        "traffic": form.traffic.share,
        "timeout_ms": form.timeout_ms.data,
        "fallback": list(filter(None, map(str.strip, (form.fallback.data or "").split("\n")))),
        "overrides": {user: renamed.get(arm, arm) for user, arm in base.overrides.items()},
        "arms": arms,
        "plan": plan,
    }
    # Text that was not touched stays as it is stored, outer spaces and all.
    untouched = DraftForm(data=shown_values(base))
    for name in ("hypothesis", "fallback"):
        if form[name].data == untouched[name].data:
            del edited[name]
    kept = {name: getattr(base, name) for name in Definition.__struct_fields__}
    fields = {field.name: field for field in form if field is not form.arms} | {
        "plan": form.primary
    }
    return _converted(kept | edited, Experiment, fields, form.control)


def _check_basics(form: DraftForm) -> None:
    """What the model would say in terms of patterns, shares or lists."""
    try:
        msgspec.convert(form.key.data, Key)
    except msgspec.ValidationError:
        blame(form.key, "Use up to 100 letters, digits, dots, dashes and underscores.")
    try:
        msgspec.convert(_placements(form), list[PlacementName])
    except msgspec.ValidationError:
        blame(form.placements, "Use names of letters, digits, dots, dashes and underscores.")
    if not 0 <= (form.traffic.data or 0) <= 100:
        blame(form.traffic, "Give a percentage from 0 to 100.")
    if not -100 < (form.expected_lift.data or 0) <= 100_000:
        blame(form.expected_lift, "Give a percentage above −100, such as 5.")
    if len(form.arms) < 2:
        blame(form.control, "An experiment needs at least two arms.")
    if form.control.data not in [row.form.origin.data for row in form.arms]:
        blame(form.control, "Choose the control: the arm that the others are compared with.")
    names: set[str | None] = set()
    for row in form.arms:
        if not row.form.arm.data or row.form.arm.data in names:
            blame(row.form.arm, "Give each arm a name of its own.")
        names.add(row.form.arm.data)


def _placements(form: DraftForm) -> list[str]:
    return (form.placements.data or "").replace(",", " ").split()


def _origin(row: Any, base: Definition) -> Arm | None:
    return {str(place): arm for place, arm in enumerate(base.arms)}.get(str(row.origin.data))


def _arm(row: Any, base: Definition) -> Arm | None:
    origin = _origin(row, base)
    fields = {"name": row.arm, "weight": row.weight, "url": row.url, "holdout": row.holdout}
    values = {name: field.data for name, field in fields.items()} | {"url": row.url.data or None}
    kept = asdict(origin) if origin else {}
    return _converted(kept | values, Arm, fields | {"holdout": row.url}, row.url)


def _with_shared(base: Plan, form: DraftForm, shared: Mapping[str, OwnMetric]) -> Plan:
    """With a copy of each shared metric that the form names, and of no other."""
    named = {form.primary.data, *(entry.form.metric.data for entry in form.guardrails)}
    own = {name: one for name, one in base.metrics.items() if not one.shared}
    offered = base.metrics | copies_of(shared) | own
    metrics = {name: one for name, one in offered.items() if name in own or name in named}
    return replace(base, primary=Plan().primary, guardrails={}, metrics=metrics)


def _plan(form: DraftForm, base: Plan) -> Plan | None:
    names = ("primary", "days", "users", "window_days", "alpha", "blind")
    fields = {name: form[name] for name in names}
    values = asdict(base) | {name: field.data for name, field in fields.items()}
    values |= {"expected_lift": form.expected_lift.share, "guardrails": {}}
    # The model stops at its first error, and the form is to show them all.
    for key, field in fields.items():
        _converted(asdict(base) | {"guardrails": {}, key: field.data}, Plan, {}, field)
    for row in (entry.form for entry in form.guardrails):
        name, margin = row.metric.data, row.margin.data
        if not name and margin is None:
            continue
        if name in values["guardrails"]:
            blame(row.metric, "This metric already has a guardrail.")
        elif margin is None or margin < 0:
            blame(row.margin, "Say how much worse is tolerated, such as 5.")
        elif (share := _margin(row, base)) is not None:
            values["guardrails"][name] = share
    return _converted(values, Plan, fields | {"expected_lift": form.expected_lift}, form.primary)


def _margin(row: Any, base: Plan) -> float | None:
    """Checked alone, so that an error lands on its own row."""
    margin: float = row.margin.data
    with suppress(InputError):
        metric = base.metric(row.metric.data)
        margin = margin if metric.unit == "ms" else row.margin.share
        if metric.better == "higher" and margin >= 1:
            blame(row.margin, "Give a percentage under 100.")
            return None
    alone = asdict(base) | {"guardrails": {row.metric.data: margin}}
    return margin if _converted(alone, Plan, {}, row.metric) else None


def _converted(
    values: Mapping[str, Any], kind: type[T], fields: Mapping[str, Field], otherwise: Field
) -> T | None:
    try:
        return msgspec.convert(msgspec.to_builtins(values), kind)
    except msgspec.ValidationError as error:
        blame_named(error, fields, otherwise)
        return None
