"""`armwise compare` with a covariate against tea-tasting on Polars, as whole processes."""

import json
import math
import sys
from functools import partial

from benchmarks.speed.figures import Figure, WrongResultError, each, interleaved
from benchmarks.speed.processes import command, measured
from benchmarks.speed.whole_process import run_whole

_QUESTION = "--arm variant --control control --metric revenue --covariate revenue_before --json"
# What each case is called -> its file, the column for `--user`, and its target.
_CASES = {
    "CSV": ("users.csv", None, "≤ 1"),
    "CSV with 32-character ids": ("hashed.csv", None, "≤ 1"),
    "CSV of five rows a user": ("sessions.csv", "user_id", ""),
    "Parquet": ("users.parquet", None, ""),
    "CSV of 1,000 users": ("small.csv", None, ""),
}
_MEASURES = {"seconds": "seconds", "CPU seconds": "cpu_seconds", "peak MiB": "peak_mib"}


def against_tea_tasting(options):
    users = options.scaled(5_000_000)
    folder = options.data / f"users-{users}"
    if not folder.exists():
        measured("user_tables.generate", folder, users)
    for case, (name, user, target) in _CASES.items():
        armwise = [sys.executable, "-m", "armwise_service", "compare", folder / name]
        programs = {
            "ours": [*armwise, *_QUESTION.split(), *(["--user", user] if user else [])],
            "theirs": command("peers.with_tea_tasting", folder / name, *([user] if user else [])),
        }
        runs = {
            side: partial(run_whole, arguments, options.data / "compiled")
            for side, arguments in programs.items()
        }
        # An untimed run compiles the modules and brings the file into memory.
        _agree(*(json.loads(run().value) for run in runs.values()))
        ours, theirs = interleaved(options.rounds, **runs).values()
        for what, field in _MEASURES.items():
            judged = "" if field == "cpu_seconds" else target
            yield Figure(f"{case}: {what}", each(field, ours), each(field, theirs), judged)


def _agree(report, wanted):
    found = report["metrics"]["revenue"]["effects"]["treatment"]["cuped"]["diff_ci"]
    if not all(map(partial(math.isclose, rel_tol=1e-6), found, wanted)):
        raise WrongResultError(f"the intervals differ: {found} against {wanted}")
