"""What is said of the checks on the data."""

from armwise.render.numbers import p_value
from armwise.render.text import sentence
from armwise.results.report import Check, Report

# It also says what was assumed where every row was read.
_TITLES = {"unreadable_rows": "Reading the files"}


def check_title(name: str) -> str:
    """A check's name in words."""
    return _TITLES.get(name) or name.replace("sign_ins", "sign-ins").replace("_", " ").capitalize()


def failed_checks(report: Report) -> dict[str, Check]:
    """The checks that found something."""
    return {name: check for name, check in report.checks.items() if check.ok is False}


def finding(check: Check) -> str:
    """What a check found, with the p of a test that did not pass."""
    if check.p is None or check.ok:
        return sentence(check.detail)
    p = p_value(check.p)
    return f"{check.detail.removesuffix('.')} (p {'' if p.startswith('<') else '= '}{p})."


def advice(report: Report, check: Check) -> str:
    """What to do about a check, unless the verdict's own words have said it."""
    text = check.advice or ""
    return "" if text in report.decision.why else f"What to do: {sentence(text)}"
