"""Notable checks in the open, each with what to do, and the rest one click away."""

from armwise.render.outline.blocks import Block, Cell, Group, Paragraph, Section, TableBlock
from armwise.render.outline.checks import advice, check_tally, check_title, finding, notable_checks
from armwise.results.report import Check, Report

ORDER = 100
BEFORE_ANY_USER = True
_STATUS = {
    True: Cell("passed", tone="good"),
    False: Cell("failed", tone="bad"),
    None: Cell("not judged", tone="neutral"),
}


def section(report: Report) -> Section:
    notable = notable_checks(report)
    others = {name: check for name, check in report.checks.items() if name not in notable}
    blocks: list[Block] = []
    if report.checks:
        blocks.append(Paragraph(f"These test the data itself: {check_tally(report)}."))
    folded = len(others) > 3
    if shown := notable if folded else notable | others:
        blocks.append(_table(report, shown))
    if folded:
        blocks.append(
            Group("The other checks" if notable else "Each check", [_table(report, others)], True)
        )
    return Section("checks", "Checks", blocks)


def _table(report: Report, checks: dict[str, Check]) -> TableBlock:
    rows = []
    for name, check in checks.items():
        to_do = advice(report, check)
        found = Cell(finding(check), to_do and f"What to do: {to_do}", coded=True)
        rows.append([Cell(check_title(name)), _STATUS[check.ok], found])
    return TableBlock(["Check", "Result", "Finding"], rows)
