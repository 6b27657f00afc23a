"""Reports from the archive."""

import math
from functools import partial
from itertools import chain

from benchmarks.speed.experiment import AS_OF, EXPERIMENT
from benchmarks.speed.figures import Figure, WrongResultError, each, interleaved
from benchmarks.speed.processes import measured

EVENTS = 10_000_000
# Enough that the time of an empty report does not hide how the rest grows.
_SLATES = 400_000


def against_pandas(options):
    data = generated(options, "shop", EVENTS)
    record = measured("reporting.looks", data).value
    runs = interleaved(
        options.rounds,
        pandas=partial(measured, "peers.with_pandas.four_metrics", data),
        recorded=partial(measured, "reporting.full_report", data, record),
        replayed=partial(measured, "reporting.full_report", data),
        storing=partial(measured, "refreshing.first_refresh", data, EXPERIMENT, AS_OF, record),
    )
    pandas, *ours = runs.values()
    for what, made, target, memory in (
        ("with no stored rows", ours[0], "≤ 1", "< 1024"),
        ("also replaying its looks", ours[1], "", "< 1024"),
        ("also filling the cache", ours[2], "", "< 1024"),
    ):
        _require_equal(pandas[0].value, made[0].value)
        yield Figure(f"{what}: seconds, against pandas", *_both("seconds", made, pandas), target)
        yield Figure(f"{what}: CPU seconds", *_both("cpu_seconds", made, pandas))
        yield Figure(f"{what}: peak MiB", each("peak_mib", made), target=memory, summary=max)
    yield Figure("pandas: peak MiB", each("peak_mib", pandas), summary=max)


def ten_times_the_log(options):
    large, small = _reports(options, ("shop", 10 * EVENTS), ("shop", EVENTS))
    # Three slates in ten have a click, on one of their ten items.
    _require_ctr([*large, *small], 0.03, tolerance=0.1)
    yield Figure("seconds, against a tenth of the log", *_both("seconds", large, small), "≤ 12")
    yield Figure("peak MiB", each("peak_mib", large), target="< 4096", summary=max)


def shapes(options):
    runs = _reports(options, ("heavy_user", 10**6), ("heavy_user", 10**6 / 4))
    _require_ctr(chain(*runs), 1 / 10)
    what = f"one user with {options.scaled(10**6):,} events: seconds, against a quarter"
    yield Figure(what, *_both("seconds", *runs), "≤ 5")

    sizes = ((_SLATES, 500), (_SLATES / 4, 500), (_SLATES, 125))
    whole, fewer, narrower = _reports(options, *(("wide_slates", *size) for size in sizes))
    _require_ctr([*whole, *fewer], 1 / 500)
    _require_ctr(narrower, 1 / 125)
    what = f"{options.scaled(_SLATES):,} slates of 500: seconds, against"
    yield Figure(f"{what} a quarter as many", *_both("seconds", whole, fewer), "≤ 5")
    yield Figure(f"{what} slates of 125", *_both("seconds", whole, narrower), "≤ 5")


def _reports(options, *logs):
    """For each log, every round's full report."""
    folders = [generated(options, *log) for log in logs]
    runs = {str(n): partial(measured, "reporting.full_report", f) for n, f in enumerate(folders)}
    return list(interleaved(options.rounds, **runs).values())


def generated(options, shape, size, *more):
    """The data folder of one of the logs, which is made if it is not there."""
    folder = options.data / "-".join(map(str, (shape, options.scaled(size), *more)))
    if not folder.exists():
        measured(f"logs.{shape}", folder, options.scaled(size), *more)
    return folder


def _require_ctr(runs, wanted, tolerance=1e-9):
    for run in runs:
        found = run.value.get("ctr", {}).get("a")
        if found is None or not math.isclose(found, wanted, rel_tol=tolerance):
            raise WrongResultError(f"ctr is {found}, where the log has {wanted}")


def _both(field, ours, baseline):
    return each(field, ours), each(field, baseline)


def _require_equal(wanted, found):
    for metric, arms in wanted.items():
        for arm, mean in arms.items():
            other = found[metric][arm]
            if mean != other and not math.isclose(mean, other, rel_tol=1e-9):
                raise WrongResultError(f"{metric} of arm {arm} is both {mean} and {other}")
