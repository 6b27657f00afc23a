"""From moments to the rows of a report's table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import UNSET, UnsetType

from armwise.metrics.metric import Description
from armwise.results.effects import Effect
from armwise.results.report import MetricResult, Value
from armwise.stats import Moments, corrected, effect

ByArm = Mapping[str, Moments]


def metric_results(
    metrics: Sequence[Description],
    moments: Mapping[str, ByArm],
    *,
    control: str,
    primary: str,
    guardrails: Collection[str] = (),
    alpha: float,
    reasons: Mapping[str, Mapping[str, str]] | None = None,
) -> dict[str, MetricResult]:
    """Each metric's values and corrected effects. `reasons` says why an arm has no value."""
    why = {metric.name: (reasons or {}).get(metric.name, {}) for metric in metrics}
    effects = corrected(
        {m.name: effects_of(m, moments[m.name], control, alpha, why[m.name]) for m in metrics},
        primary,
    )
    return {
        metric.name: described(
            metric,
            primary,
            guardrails,
            arms={
                arm: value_of(of_arm, why[metric.name].get(arm))
                for arm, of_arm in moments[metric.name].items()
            },
            effects=effects[metric.name],
        )
        for metric in metrics
    }


def effects_of(
    metric: Description, arms: ByArm, control: str, alpha: float, reasons: Mapping[str, str]
) -> dict[str, Effect]:
    """Every other arm against the control, not yet corrected."""
    return {
        arm: Effect(reason=reason)
        if (reason := reasons.get(arm) or reasons.get(control))
        else effect(arms[control], moments, share=metric.binary, alpha=alpha)
        for arm, moments in arms.items()
        if arm != control
    }


def value_of(moments: Moments, reason: str | None = None) -> Value:
    """A metric's value, or why it has none."""
    if moments.value is not None:
        return Value(n=moments.n, mean=moments.value)
    otherwise = "none of the events that this metric divides by" if moments.n else "no users"
    return Value(n=moments.n, mean=None, reason=reason or otherwise)


def described(
    metric: Description,
    primary: str,
    guardrails: Collection[str],
    *,
    arms: dict[str, Value] | UnsetType = UNSET,
    effects: dict[str, Effect] | UnsetType = UNSET,
    pooled: Value | UnsetType = UNSET,
) -> MetricResult:
    """A metric's numbers, with what a reader must know of it."""
    role: Literal["primary", "guardrail", "secondary", "describes"]
    if metric.name == primary:
        role = "primary"
    elif metric.name in guardrails:
        role = "guardrail"
    else:
        role = "describes" if metric.describes else "secondary"
    return MetricResult(
        about=metric.about,
        unit=metric.unit,
        better=metric.better,
        family=metric.family,
        role=role,
        arms=arms,
        effects=effects,
        pooled=pooled,
    )
