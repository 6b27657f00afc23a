"""Reads one PlanQuestion, writes its answer and ends: at low priority, and in bounded time."""

import os
import signal
import sys

import msgspec

from armwise.errors import InputError
from armwise_service.console.drafts.estimate import MAX_SECONDS, PlanEstimate, PlanQuestion, Refusal

# The planner's messages name the options of `armwise plan`.
_FIELDS = {
    "--daily-users": "the new users a day",
    "--lift": "an expected lift",
    "--users": "the planned users",
}


def answer(question: PlanQuestion) -> PlanEstimate | Refusal:
    """The users for the plan's `expected_lift`, or else the lift for its `users` or `days`."""
    from armwise.planning import Baseline, simulated_users, size
    from armwise.render import planning as wording

    baselines = {name: Baseline(*values) for name, values in question.baselines.items()}
    try:
        population = simulated_users(question.definition, baselines)
        sizing = size(question.definition, population, daily_users=question.daily_users)
    except InputError as error:
        message = str(error)
        for option, words in _FIELDS.items():
            message = message.replace(option, words)
        return Refusal(message)
    said = wording.answer, wording.last_look_caveat, wording.without_planned_users
    return PlanEstimate(
        users=sizing.users,
        plannable=wording.can_be_planned_users(sizing),
        sentences=[sentence for say in said if (sentence := say(sizing))],
        limiting=max(sizing.metrics, key=lambda one: one.users).metric,
        start=sizing.start,
        weeks=sizing.weeks,
        verdict_by=sizing.verdict_by,
    )


if __name__ == "__main__":
    os.nice(10)
    signal.alarm(MAX_SECONDS)  # even if the web worker that waits is killed
    asked = msgspec.json.decode(sys.stdin.buffer.read(), type=PlanQuestion)
    sys.stdout.buffer.write(msgspec.json.encode(answer(asked)))
