"""Which metrics a report shows, and what it says of the others."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from armwise.metrics.catalogue import (
    INTERLEAVING,
    MAX_RETENTION_WEEKS,
    catalogue,
    goal_reached,
    retention,
)
from armwise.metrics.metric import Metric
from armwise.model.experiment import Experiment
from armwise.model.shared_metrics import shared_metrics_in
from armwise.queries.inventory import Inventory
from armwise.queries.scope import moment
from armwise.queries.study import Study

MAX_GOALS = 20
# Retention is followed this far even if the log ends sooner. Later weeks would all read 0.
_WEEKS_OF_A_SHORT_LOG = 4
_WEEKS_TALLIED = (4, 13, 26, MAX_RETENTION_WEEKS)
_NEEDS_A_SPLIT_TEST = "Interleaving shows every user both arms, so this still needs a split test."


@dataclass(frozen=True, kw_only=True)
class ChosenMetrics:
    """The metrics of one report, in its order."""

    shown: list[Metric]
    # Retention in weeks to come. Stored rows have them ready, or would be made anew each week.
    coming: list[Metric]
    primary: Metric
    guardrails: list[Metric]
    # A holdback's revenue, which is followed over time like the judged metrics.
    also_timed: list[Metric]
    left_out: dict[str, str]
    # The judged metrics for which the log has no events, each with what to send.
    unfed: dict[str, str]
    # Metric -> the field on which its filter matches none of the events that the log has.
    unmatched: dict[str, str]
    inventory: Inventory

    @property
    def judged(self) -> list[Metric]:
        """Those that the verdict rests on."""
        return list(dict.fromkeys([self.primary, *self.guardrails, *self.also_timed]))

    def named(self, name: str) -> Metric | None:
        """The shown metric of that name."""
        return next((metric for metric in self.shown if metric.name == name), None)


def select_metrics(
    study: Study, experiment: Experiment, first_entry: datetime | None
) -> ChosenMetrics:
    """The judged metrics, and every other for which the app sends events."""
    plan = experiment.plan
    primary = plan.metric(plan.primary_for(experiment.design))
    guardrails = [plan.metric(name) for name in plan.guardrails]
    judged = {metric.name: metric for metric in (primary, *guardrails)}
    split, shared = experiment.design != "interleave", shared_metrics_in(experiment)
    declared = plan.metrics | {name: one.definition for name, one in shared.items()}
    own = [definition.as_metric(name) for name, definition in declared.items()]

    def with_own(built_in: list[Metric]) -> list[Metric]:
        return [*(metric for metric in built_in if metric.name not in declared), *own]

    offered = with_own(catalogue(plan.cutoff)) if split else list(INTERLEAVING)
    inventory = study.inventory([need for m in offered for need in m.needs], MAX_GOALS + 1)
    coming: list[Metric] = []
    if split:
        weeks = _retention_weeks(first_entry, inventory.last_time, moment(study.scope.end))
        offered, left_out = with_own(catalogue(plan.cutoff, weeks)), {}
        ahead = next(last for last in _WEEKS_TALLIED if last >= weeks)
        coming = list(map(retention, range(weeks + 1, ahead + 1)))
        after = [metric.name for metric in offered].index("conversion") + 1
        offered[after:after] = map(goal_reached, sorted(inventory.goals[:MAX_GOALS]))
        if len(inventory.goals) > MAX_GOALS:
            left_out["conversion:…"] = (
                f"Only the {MAX_GOALS} commonest goals are shown: declare others in `plan.metrics`."
            )
    else:
        left_out = dict.fromkeys(("conversion", "revenue", "retention_w1"), _NEEDS_A_SPLIT_TEST)
    shown, unfed, unmatched = {}, dict[str, str](), {}
    for metric in offered:
        met = inventory.met
        if missing := [n for n in metric.needs if n not in met and met.issuperset(n.after)]:
            advice = f"Send {', and '.join(dict.fromkeys(need.send for need in missing))}."
            (unfed if metric.name in judged else left_out)[metric.name] = advice
        # A shared metric's kind of event may well be one that the app did not send in these days.
        harmless = (None, "goal", "name") if metric.name in shared else (None,)
        if fields := [str(need.field) for need in missing if need.field not in harmless]:
            unmatched[metric.name] = ", ".join(dict.fromkeys(fields))
        if metric.name not in left_out:
            shown[metric.name] = metric
    return ChosenMetrics(
        shown=list((shown | judged).values()),
        coming=coming,
        primary=primary,
        guardrails=guardrails,
        also_timed=[shown["revenue"]]
        if experiment.design == "holdback" and "revenue" in shown
        else [],
        left_out=left_out,
        unfed=unfed,
        unmatched=unmatched,
        inventory=inventory,
    )


def _retention_weeks(first_entry: datetime | None, last_event: datetime, end: datetime) -> int:
    """The last week for which some user is mature, and which the log reaches."""
    if first_entry is None:
        return 1
    mature = (end - first_entry) // timedelta(weeks=1) - 1
    logged = max((last_event - first_entry) // timedelta(weeks=1), _WEEKS_OF_A_SHORT_LOG)
    return max(min(mature, logged, MAX_RETENTION_WEEKS), 1)
