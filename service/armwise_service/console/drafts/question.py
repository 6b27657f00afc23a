"""What the form must say before the users that a plan needs can be worked out."""

from armwise.model.definition import Definition
from armwise_service.console.drafts.estimate import PlanQuestion
from armwise_service.console.drafts.form import DraftForm
from armwise_service.console.form_fields import blame, has_errors

_NO_CREDIT = "Give the share of users who will click an item on which the arms differ, such as 25%."


def read_question(form: DraftForm, draft: Definition) -> PlanQuestion | None:
    """The question, or None with what is missing beside its field."""
    plan = draft.plan
    if plan.expected_lift is None and plan.users is None and form.daily_users.data is None:
        blame(form.expected_lift, "Give the lift to find, the planned users or the users a day.")
    rows = {row.form.metric.data: row.form for row in form.guardrails if row.form.metric.data}
    baselines = {}
    paired = draft.design == "interleave"
    for name, row in (rows | {plan.primary_for(draft.design): form.baseline.form}).items():
        mean, sd = row.mean.data or 0, row.sd.data
        if paired or plan.metric(name).binary:
            sd = None
            if not 0 < mean < 1:
                blame(
                    row.mean, _NO_CREDIT if paired else "Give today's share of users, such as 5%."
                )
        else:
            if mean <= 0:
                blame(row.mean, "Give today's mean per user.")
            if not (sd and mean / 1e6 <= sd <= mean * 100):
                blame(row.sd, "Give its spread between users, up to 100 times the mean.")
        baselines[name] = (mean, sd)
    if has_errors(form):
        return None
    authored = {name: getattr(draft, name) for name in Definition.__struct_fields__}
    return PlanQuestion(Definition(**authored), baselines, form.daily_users.data)
