"""Small tables to compare, and what came of them."""

from pathlib import Path

from armwise.reporting.compare import compare


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows), ""])


def judge(content, **options):
    Path("t.csv").write_text(content)
    return compare("t.csv", **{"arm": "arm", "control": "a", "metrics": "spend"} | options)


def means(report):
    return {arm: (v.n, v.mean) for arm, v in report.metrics[report.primary].arms.items()}


def failed(report):
    return [name for name, check in report.checks.items() if check.ok is False]
