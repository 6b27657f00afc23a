"""What is said of the checks on the data."""

from armwise.render.numbers import p_value
from armwise.render.text import sentence
from armwise.results.report import Check, Report

# These say what the verdict limited or left out, which matters even when they pass.
_ALWAYS_SHOWN = ("unreadable_rows", "outliers", "currencies", "amounts")


# It also says what was assumed where every row was read.
_TITLES = {"unreadable_rows": "Reading the files"}


def check_title(name: str) -> str:
    """A check's name in words."""
    return _TITLES.get(name) or name.replace("sign_ins", "sign-ins").replace("_", " ").capitalize()


def failed_checks(report: Report) -> dict[str, Check]:
    """The checks that found something."""
    return {name: check for name, check in report.checks.items() if check.ok is False}


def notable_checks(report: Report) -> dict[str, Check]:
    """The checks that everyone should read: failures, advice, and what was limited or left out."""
    return {
        name: check
        for name, check in report.checks.items()
        if check.ok is False
        or check.advice
        or name in _ALWAYS_SHOWN
        or (report.plan is None and check.count)
    }


def finding(check: Check) -> str:
    """What a check found, with the p of a test that did not pass."""
    if check.p is None or check.ok:
        return sentence(check.detail)
    p = p_value(check.p)
    return f"{check.detail.removesuffix('.')} (p {'' if p.startswith('<') else '= '}{p})."


def advice(report: Report, check: Check) -> str:
    """What to do about a check, unless the verdict's own words have said it."""
    text = check.advice or ""
    return "" if text in report.decision.why else sentence(text)


def check_tally(report: Report) -> str:
    """How many checks passed, failed and could not be judged."""
    results = [check.ok for check in report.checks.values()]
    words = {False: "failed", True: "passed", None: "could not be judged"}
    return ", ".join(f"{results.count(ok)} {word}" for ok, word in words.items() if ok in results)
