"""The draft's form, and what it shows of a definition."""

import secrets
from typing import Any

from wtforms import (
    BooleanField,
    FieldList,
    Form,
    FormField,
    HiddenField,
    SelectChoice,
    SelectField,
    StringField,
    TextAreaField,
)

from armwise.model.arm import Arm
from armwise.model.definition import MAX_ARMS, Definition
from armwise_service.console.form_fields import NumberField, as_percent

MAX_GUARDRAILS = 20
# What a new draft's form starts from.
BLANK = Definition(key="new", control="control", arms=[Arm(name="control"), Arm(name="treatment")])


def _trimmed(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n").strip()


class ArmForm(Form):
    """One arm."""

    # Its place in the stored draft, or a random word. Unlike its row and its name, this is stable.
    origin = HiddenField(default=lambda: secrets.token_hex(8))
    # `name` is taken, by the field that holds this form.
    arm = StringField("Name", filters=[_trimmed])
    weight = NumberField("Weight", default=1, required=True)
    url = StringField("Recommender URL", filters=[_trimmed])
    holdout = BooleanField("Holdout")


class BaselineForm(Form):
    """A metric as it is today. It serves the estimate, and is not stored."""

    mean = NumberField("Today's value", percent="scales")
    sd = NumberField("Standard deviation", percent="scales")


class GuardrailForm(BaselineForm):
    """A metric that must not get much worse."""

    metric = StringField("Metric", filters=[_trimmed])
    margin = NumberField("May be worse by", percent="ignored")


class DraftForm(Form):
    """The fields that most experiments need."""

    revision = HiddenField()
    key = StringField("Key", filters=[_trimmed], description="Its name, such as home-feed.")
    hypothesis = TextAreaField(
        "Hypothesis", filters=[_trimmed], description="What you expect to happen, and why."
    )
    design = SelectField(
        "Design",
        choices=[
            SelectChoice("split", "Split test: each user sees one arm"),
            SelectChoice("interleave", "Interleaving: two arms in one list"),
            SelectChoice("holdback", "Holdback: the control misses all later changes"),
        ],
    )
    placements = StringField(
        "Placements",
        filters=[_trimmed],
        description="Where in the app it runs, with commas, such as home, cart.",
    )
    arms = FieldList(FormField(ArmForm), max_entries=MAX_ARMS)
    # The control's `origin`.
    control = StringField()
    traffic = NumberField(
        "Traffic, %", required=True, percent="ignored", description="After the start it only grows."
    )
    timeout_ms = NumberField(
        "Timeout, ms", required=True, whole=True, description="How long a recommender may take."
    )
    fallback = TextAreaField(
        "Fallback items",
        filters=[_trimmed],
        description="Shown when no recommender answers. One id a line.",
    )
    primary = StringField(
        "Primary metric", filters=[_trimmed], description="The verdict rests on it."
    )
    baseline = FormField(BaselineForm)
    guardrails = FieldList(FormField(GuardrailForm), max_entries=MAX_GUARDRAILS)
    window_days = NumberField(
        "Window, days", required=True, description="How long each user is followed."
    )
    alpha = NumberField(
        "Alpha", required=True, percent="scales", description="The chance of a false win."
    )
    blind = BooleanField("Blind: hide outcomes by arm until there is a verdict")
    expected_lift = NumberField(
        "Expected lift, %",
        percent="ignored",
        description="The smallest change worth finding. For interleaving, a preference.",
    )
    daily_users = NumberField("New users a day", description="Before traffic takes its share.")
    days = NumberField(
        "Days of entrants", required=True, whole=True, description="Pauses do not count."
    )
    users = NumberField(
        "Planned users", whole=True, description="In all arms. If given, they replace the days."
    )


def shown_values(definition: Definition) -> dict[str, Any]:
    """A definition as the form's data."""
    plan, lift = definition.plan, definition.plan.expected_lift
    arms = [
        {
            "origin": str(place),
            "arm": one.name,
            "weight": one.weight,
            "url": one.url,
            "holdout": one.holdout,
        }
        for place, one in enumerate(definition.arms)
    ]
    guardrails = [
        {"metric": name, "margin": margin if plan.metric(name).unit == "ms" else as_percent(margin)}
        for name, margin in plan.guardrails.items()
    ]
    return {
        "key": "" if definition is BLANK else definition.key,
        "hypothesis": definition.hypothesis,
        "design": definition.design,
        "placements": ", ".join(definition.placements),
        "arms": arms,
        "control": str(list(definition.shares).index(definition.control)),
        "traffic": as_percent(definition.traffic),
        "timeout_ms": definition.timeout_ms,
        "fallback": "\n".join(definition.fallback),
        "primary": plan.primary,
        "guardrails": guardrails,
        "window_days": plan.window_days,
        "alpha": plan.alpha,
        "blind": plan.blind,
        "expected_lift": None if lift is None else as_percent(lift),
        "days": plan.days,
        "users": plan.users,
    }


def not_shown(definition: Definition) -> list[str]:
    """The fields that are set and that the form has no place for."""
    top = ("explore", "layer", "targeting", "overrides", "start", "stop")
    plain = Arm(name="plain")
    return [
        *(name for name in top if getattr(definition, name)),
        *(n for n in ("bucket_by", "on_harm") if getattr(definition, n) != getattr(BLANK, n)),
        *(
            f"arms.{name}"
            for name in ("params", "method", "body", "headers", "items", "placements")
            if any(getattr(arm, name) != getattr(plain, name) for arm in definition.arms)
        ),
        *(f"plan.{name}" for name in definition.plan.settings() if not hasattr(DraftForm, name)),
    ]
