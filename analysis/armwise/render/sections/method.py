"""The rules that were fixed before the start, and the statistics."""

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.outline import units
from armwise.render.outline.blocks import Cell, Section, TableBlock, note
from armwise.render.outline.readings import alpha, treatments, under_earlier_rule
from armwise.render.text import listed, sentence
from armwise.results.decision import Rule
from armwise.results.report import Report

ORDER = 410
BEFORE_ANY_USER = True
_RULES: dict[Rule, str] = {
    "daily_looks": (
        "A look each midnight UTC, with O'Brien-Fleming bounds (Lan-DeMets alpha spending): early "
        "looks need stronger evidence. A verdict must also hold without any data that a check "
        "puts in doubt, and the users who entered later must not contradict it. From half of its "
        "plan on, a test ends early if no gain is likely. The first verdict stays on record, and "
        "is withdrawn only if later events, such as refunds, take away over half of its lift."
    ),
    "alpha_spending": (
        "The earlier rule: a look each Monday, with O'Brien-Fleming bounds (Lan-DeMets alpha "
        "spending)."
    ),
    "always_valid": (
        "The earlier rule: a look each midnight UTC, with an always-valid confidence sequence."
    ),
    "holdback": (
        "None: a holdback only measures. The control keeps what its placements served outside "
        "tests at its start, and everyone else gets the later tests and ships."
    ),
    "fixed_horizon": (
        "One test of the first metric, which is valid if the test's end was not chosen by looking "
        "at its results."
    ),
}
_FORECAST = (
    "The mean of the true lift, given the measured one and a heavy-tailed prior (Student's t) "
    "around zero. A large lift that is well measured stays nearly as it is."
)


def section(report: Report) -> Section:
    false_alarms = (
        "Where the arms do not differ and the data is sound, the chance of a verdict that they "
        f"do is at most {numbers.exact_percent(alpha(report))}."
    )
    rows = [
        ("Arms", _arms(report)),
        *_plan(report),
        ("Verdict", _RULES[report.decision.rule]),
        *([] if report.design == "holdback" else [("False alarms", false_alarms)]),
        (
            "Intervals and p",
            f"The unit is the user. Intervals are {units.level(report)}: Welch's, with the delta "
            "method for ratios and lifts, and exact tests for small counts. Adjusted p allows for "
            "the number of comparisons, by Holm's method for the primary metric and by "
            "Benjamini-Hochberg for the rest.",
        ),
    ]
    if report.decision.forecast:
        rows.append(("Forecast", _FORECAST))
    added = _added(report)
    if added:
        rows.append(("Added after the start", added))
    if report.unblinded:
        rows.append(("Unblinded", f"By request, on {numbers.moment(report.unblinded)}."))
    if report.checksum:
        frozen = "It changes if the seed, arms, weights, control or the rules of the verdict do."
        rows.append(("Plan checksum", f"{report.checksum}. {frozen}"))
    table = TableBlock([], [[Cell(a), Cell(b)] for a, b in rows])
    brief = [note(f"Added after the start: {added}")] if added else []
    return Section("method", "Method", [table], brief=brief)


def _added(report: Report) -> str:
    dates = {f"the metric {name}": m.added for name, m in report.metrics.items() if m.added}
    dates |= {f"the segment {name}": at for name, at in report.segments_added.items()}
    said = [f"{what} on {numbers.day(at)}" for what, at in dates.items()]
    return f"{listed(said, most=len(said))}. These do not decide the verdict." if said else ""


def _arms(report: Report) -> str:
    if report.design == "interleave":
        return f"{report.control} (control) and {treatments(report)[0]}, both shown to every user."
    described = []
    for name, arm in report.arms.items():
        parts = ["control"] * (name == report.control) + ["holdout, shows nothing"] * arm.holdout
        parts += ["dropped"] * (name in report.dropped)
        parts.append(plural(arm.users, "user"))
        if arm.share is not None:
            parts.append(f"{numbers.percent(arm.share)} planned")
        described.append(f"{name} ({', '.join(parts)})")
    return sentence(listed(described, most=len(described)))


def _plan(report: Report) -> list[tuple[str, str]]:
    plan = report.plan
    if plan is None:
        return []
    aims = [f"Primary metric: {report.primary}."]
    if plan.users:
        aims.append(f"{plural(plan.users, 'user')} in all.")
    elif report.decision.rule == "daily_looks":
        aims.append(f"{plural(plan.days, 'day')} of entrants, pauses not counted.")
    margins = []
    for name, margin in plan.guardrails.items():
        ms = name in report.metrics and report.metrics[name].unit == "ms"
        size = f"{numbers.exact(margin)} ms" if ms else numbers.exact_percent(margin)
        margins.append(f"{name} at most {size} worse" if name in report.metrics else name)
    if margins:
        aims.append(f"Guardrails: {listed(margins, most=len(margins))}.")
    if plan.drop_losers:
        aims.append("Arms that trail at a look are dropped.")
    if plan.blind:
        aims.append("Blind until a verdict.")
    entry = (
        "Each user sees one list merged from both arms by team draft"
        if report.design == "interleave"
        else "Each user stays in the arm of their first exposure"
    )
    judged = (report.metrics.get(name) for name in (report.primary, *plan.guardrails))
    money = any(metric and metric.unit == "money" for metric in judged)
    waits = money and not under_earlier_rule(report)
    refunds = ", or longer while many refunds are to come" if waits else ""
    who = (
        f"{entry}, and is followed for {plural(plan.window_days, 'day')}. "
        f"A look waits 2 more days for late events{refunds}."
    )
    if report.design == "holdback":
        who = f"{entry}, and is followed for as long as the holdback runs."
    rows = [("Plan", " ".join(aims)), ("Who counts", who)]
    if report.currency and (others := plan.rates.keys() - {report.currency}):
        rates = [f"{numbers.exact(plan.rates[name])} to the {name}" for name in sorted(others)]
        rows.append(("Money", f"In {report.currency}, at {listed(rates, most=len(rates))}."))
    return rows
