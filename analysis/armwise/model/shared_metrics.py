"""Metrics that are defined once for all experiments."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from armwise.errors import InputError
from armwise.metrics.catalogue import built_in
from armwise.model.experiment import Experiment
from armwise.model.history import Moment
from armwise.model.own_metrics import OwnMetric, OwnName
from armwise.model.plan import Plan

MAX_SHARED_METRICS = 50


class SharedMetric(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="metric"
):
    """One as the service stores it."""

    name: OwnName
    definition: OwnMetric
    revision: int
    changed: Moment
    by: str | None = None

    @property
    def key(self) -> str:
        """Its name among the experiments' keys, none of which has a colon."""
        return key_of_metric(self.name)


class WithSharedMetrics(Experiment, kw_only=True):
    """An experiment as the service reports on it. It is never stored in this form."""

    shared_metrics: dict[str, SharedMetric]

    @classmethod
    def of(cls, experiment: Experiment, shared: Mapping[str, SharedMetric]) -> Experiment:
        """With those whose name the plan does not use for a metric of its own."""
        others = {name: one for name, one in shared.items() if name not in experiment.plan.metrics}
        return cls(**asdict(experiment), shared_metrics=others) if others else experiment

    def as_stored(self) -> Experiment:
        """Without them."""
        return Experiment(**{name: getattr(self, name) for name in Experiment.__struct_fields__})


def shared_metrics_in(experiment: Experiment) -> dict[str, SharedMetric]:
    """Those that its report shows beside the plan's own."""
    return experiment.shared_metrics if isinstance(experiment, WithSharedMetrics) else {}


def key_of_metric(name: str) -> str:
    """The key under which a shared metric is stored."""
    return f"metric:{name}"


def check_shared(name: str, definition: OwnMetric) -> None:
    """Refuse what cannot be shared."""
    try:
        msgspec.convert(name, OwnName)
    except msgspec.ValidationError:
        raise InputError(
            f"{name[:100]!r} cannot name a metric: use up to 60 letters, digits, dashes and "
            "underscores, beginning with a letter"
        ) from None
    if built_in(name, Plan().cutoff):
        raise InputError(f"{name!r} is a built-in metric: choose another name")
    for selection in definition.selections:
        for advice in selection.misplaced.values():
            raise InputError(f"in {name!r}, {advice}")


def copies_of(shared: Mapping[str, OwnMetric]) -> dict[str, OwnMetric]:
    """As a plan holds them."""
    return {name: replace(definition, shared=True) for name, definition in shared.items()}


def with_judged_copied(
    fields: dict[str, Any], shared: Mapping[str, OwnMetric], stored: Experiment | None
) -> dict[str, Any]:
    """A definition's unchecked fields, with each shared metric that it judges in `plan.metrics`.

    `stored` is the experiment as it is now. Once that has started, its own copies come first.
    """
    held = {name: one for name, one in stored.plan.metrics.items() if one.shared} if stored else {}
    has_started = stored is not None and stored.state != "draft"
    offered = copies_of(shared) | held if has_started else held | copies_of(shared)
    if not (copies := {n: offered[n] for n in undefined_metrics(fields) if n in offered}):
        return fields
    metrics = fields["plan"].get("metrics", {}) | msgspec.to_builtins(copies)
    return fields | {"plan": fields["plan"] | {"metrics": metrics}}


def undefined_metrics(fields: dict[str, Any]) -> list[str]:
    """The names that a definition's unchecked fields judge, and that only a shared metric has."""
    if not isinstance(plan := fields.get("plan"), dict):
        return []
    own, guardrails = plan.get("metrics", {}), plan.get("guardrails", {})
    if not (isinstance(own, dict) and isinstance(guardrails, dict)):
        return []
    names = (name for name in (plan.get("primary"), *guardrails) if isinstance(name, str))
    return [name for name in names if name not in own and not built_in(name, Plan().cutoff)]
