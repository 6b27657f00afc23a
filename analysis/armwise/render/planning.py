"""A plan's size, and its simulation, as documents."""

import math

from armwise.files.names import plural
from armwise.model.definition import Design
from armwise.planning.results import Requirement, Scenario, Simulation, Sizing
from armwise.render.document import Document, Lead
from armwise.render.numbers import (
    MISSING,
    count,
    day,
    exact,
    exact_percent,
    interval,
    number,
    percent,
)
from armwise.render.outline.blocks import Block, Cell, Paragraph, TableBlock

_NOTABLE_POWER = 0.02


def sizing_document(sizing: Sizing) -> Document:
    """The answer first, then what each metric asks for."""
    when = "Give --daily-users for the date of the verdict."
    if sizing.verdict_by is not None:
        when = (
            f"If {count(sizing.daily_users)} enter a day from {day(sizing.start)}, the verdict "
            f"comes by {day(sizing.verdict_by)}, after {sizing.weeks:.1f} weeks."
        )
    rows = []
    for row in sizing.metrics:
        figures = (number(row.baseline), number(row.sd), count(row.users), f"{row.power:.0%}")
        rows.append([*map(Cell, (row.metric, _aim(row, sizing), *figures))])
    titles = ["Metric", "To show", "Baseline", "SD", "Users needed", "Power"]
    after = [f"{row.metric}: {row.reason}." for row in sizing.metrics if row.reason]
    if can_be_planned_users(sizing):
        arms = ", ".join(f"{arm} {count(users)}" for arm, users in sizing.arms.items())
        split = f": about {arms}" if sizing.design == "split" else ""
        after.append(f"Set `users = {sizing.users}` under [plan]{split}.")
    blocks: list[Block] = [
        *(Paragraph(text) for text in (when, last_look_caveat(sizing)) if text),
        TableBlock(titles, rows, numeric=(2, 3, 4, 5)),
        *(Paragraph(text) for text in (*after, without_planned_users(sizing)) if text),
        Paragraph(f"From {sizing.source}, at alpha {exact(sizing.alpha)}."),
    ]
    return Document("Plan", Lead(answer(sizing), blocks=blocks))


def answer(sizing: Sizing) -> str:
    """The size, the lift and the power, as a sentence."""
    size = f"With {count(sizing.users)} users"
    if sizing.sized_by == "days" and sizing.last_look:
        size = f"With the {count(sizing.users)} users of {_days(sizing.last_look.days)}"
    metric = f" in {sizing.metrics[0].metric}" if sizing.design == "split" else ""
    return (
        f"{size}, a true {_effect(sizing.design)} of {_lift(sizing.lift)}{metric} ships "
        f"{sizing.power:.0%} of the time."
    )


def can_be_planned_users(sizing: Sizing) -> bool:
    """Whether its users are a value for `plan.users` that the test can reach."""
    last = sizing.last_look
    return sizing.sized_by == "users" and (last is None or last.users >= sizing.users)


def last_look_caveat(sizing: Sizing) -> str:
    """Where the last look will not have the size that the answer names. Otherwise empty."""
    last = sizing.last_look
    if last is None or sizing.daily_users is None:
        return ""
    has = f"{count(last.users)} users and {last.power:.0%} power"
    if last.users < sizing.users:
        limit, remedy = "`stop` leaves", "Move `stop`"
        if last.cut_short_by == "longest_plan":
            limit, remedy = "`users` may take", "Set `days` instead, up to a year"
        needed = math.ceil(sizing.users / sizing.daily_users)
        return (
            f"They do not fit: they take {_days(needed)} to enter, and {limit} only "
            f"{_days(last.days)}, with {has}. {remedy}, or plan for a larger effect."
        )
    if last.cut_short_by:
        return f"`stop` shortens the plan, as every window must end before it. That leaves {has}."
    if last.power - sizing.power >= _NOTABLE_POWER:
        return f"A look takes whole days, and at least a week, so the last one has {has}."
    return ""


def without_planned_users(sizing: Sizing) -> str:
    """What the plan's days can find, unless that is the answer itself. Otherwise empty."""
    found = sizing.by_days
    if found is None or sizing.sized_by == "days":
        return ""
    return (
        f"Without `users`, the test takes {_days(found.days)} and can find {_lift(found.lift)} "
        f"by {day(found.verdict_by)}."
    )


def simulation_document(simulation: Simulation) -> Document:
    """The two rates first, then how the runs ended."""
    lift, design = _lift(simulation.lifted.lift), simulation.design
    rates = (
        f"{simulation.false_positive_rate:.1%} false positives at alpha "
        f"{exact_percent(simulation.alpha)}, and {simulation.power:.0%} power for {lift} in "
        f"{simulation.primary}."
    )
    identical, lifted = (_describe(s, design) for s in (simulation.identical, simulation.lifted))
    rows = [[*map(Cell, (label, identical[label], lifted[label]))] for label in identical]
    blocks: list[Block] = [
        Paragraph(f"From {simulation.source}."),
        TableBlock(["", "Identical arms", f"{simulation.arm} {lift}"], rows, numeric=(1, 2)),
        Paragraph(
            f"{count(simulation.runs)} runs each, with daily looks at up to "
            f"{_days(simulation.days)} of {count(simulation.daily_users)} users a day."
        ),
    ]
    return Document(simulation.experiment, Lead(rates, blocks=blocks), named=True)


def _lift(value: float | None) -> str:
    return percent(value, signed=True)


def _effect(design: Design) -> str:
    return "lift" if design == "split" else "preference"


def _days(days: float) -> str:
    return plural(round(days, 1), "day")


def _aim(row: Requirement, sizing: Sizing) -> str:
    if row.margin is None:
        return f"a {_effect(sizing.design)} of {_lift(sizing.lift)}"
    margin = f"{exact(row.margin)} ms" if row.absolute else exact_percent(row.margin)
    return f"under {margin} worse"


def _describe(scenario: Scenario, design: Design) -> dict[str, str]:
    band, effect = scenario.band, _effect(design).capitalize()
    rows = {
        **{f"Ends in {verdict}": f"{share:.1%}" for verdict, share in scenario.verdicts.items()},
        "Median users at the verdict": count(scenario.median_users),
        "Median days to the verdict": count(scenario.median_days),
        f"{effect} seen on all users": _lift(band.centre) if band else MISSING,
        "  in 68% of runs": interval(band.central_68 if band else None, _lift),
        "  in 95% of runs": interval(band.central_95 if band else None, _lift),
        f"{effect} seen when it ships": _lift(scenario.lift_when_shipped),
    }
    if design == "split":
        rows["Forecast when it ships"] = _lift(scenario.forecast_when_shipped)
    return rows
