"""The checks on the data that did not fail. Those that did lead the page, as problems."""

from armwise.render.outline.blocks import Cell, Paragraph, Section, TableBlock
from armwise.render.outline.checks import advice, check_title, finding
from armwise.render.text import listed
from armwise.results.report import Check, Report

ORDER = 100
BEFORE_ANY_USER = True
# These say what the verdict limited or left out, which matters even when they pass.
_ALWAYS_NOTABLE = ("unreadable_rows", "outliers", "currencies", "amounts")
_RESULTS = {False: "failed", True: "passed", None: "could not be judged"}
_STATUS = {True: Cell("passed", tone="good"), None: Cell("not judged", tone="neutral")}


def section(report: Report) -> Section:
    others = {name: check for name, check in report.checks.items() if check.ok is not False}
    notable = {name: check for name, check in others.items() if _is_notable(report, name, check)}
    rows = [
        [
            Cell(check_title(name)),
            _STATUS[check.ok or None],
            Cell(finding(check), advice(report, check), coded=True),
        ]
        for name, check in (notable | others).items()
    ]
    brief = [
        Paragraph(f"- {check_title(name)}: {finding(check)} {advice(report, check)}")
        for name, check in notable.items()
    ]
    results = [check.ok for check in report.checks.values()]
    gist = ", ".join(f"{results.count(ok)} {_RESULTS[ok]}" for ok in _RESULTS if ok in results)
    if notable:
        gist += f"; see {listed([check_title(name).lower() for name in notable])}"
    blocks = [TableBlock(["Check", "Result", "Finding"], rows)] if rows else []
    return Section("checks", "Checks", blocks, gist=gist, brief=brief)


def _is_notable(report: Report, name: str, check: Check) -> bool:
    return bool(check.advice or name in _ALWAYS_NOTABLE or (report.plan is None and check.count))
