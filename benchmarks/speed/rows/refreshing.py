"""A refresh after an hour's events, against the full report that release 0.1.0 made instead."""

import math
import os
import shutil
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from benchmarks.speed import programme, released
from benchmarks.speed.figures import Figure, WrongResultError, each, interleaved
from benchmarks.speed.processes import measured

_EVENTS = 10_000_000


def after_an_hour(options):
    yield from _against_released(options, _EVENTS)


def ten_times_the_log(options):
    yield from _against_released(options, 10 * _EVENTS, memory="< 4096")


def twenty_experiments(options):
    with _Shop.of(options, _EVENTS) as one, _Shop.of(options, _EVENTS, running=20) as many:
        theirs, ours = interleaved(options.rounds, a=one.released, b=many.refresh).values()
    what = "20 running experiments: CPU seconds, against 0.1.0's report of one"
    yield Figure(what, each("cpu_seconds", ours), each("cpu_seconds", theirs), "< 1")


def after_half_a_year(options):
    with _Shop.of(options, _EVENTS) as young, _Shop.of(options, _EVENTS, weeks=26) as old:
        theirs, ours = interleaved(options.rounds, a=young.refresh, b=old.refresh).values()
    what = "26 weeks old: CPU seconds, against 4 weeks"
    yield Figure(what, each("cpu_seconds", ours), each("cpu_seconds", theirs), "≤ 2")


def _against_released(options, events, memory=""):
    with _Shop.of(options, events) as shop:
        runs = interleaved(options.rounds, ours=shop.refresh, theirs=shop.released)
    ours, theirs = runs.values()
    for arm, ctr in theirs[0].value["ctr"].items():
        if not math.isclose(ctr, found := ours[0].value["ctr"][arm], rel_tol=1e-9):
            raise WrongResultError(f"ctr of arm {arm} is both {ctr} and {found}")
    what = "CPU seconds, against 0.1.0's full report"
    yield Figure(what, each("cpu_seconds", ours), each("cpu_seconds", theirs), "≤ 0.1")
    yield Figure("peak MiB", each("peak_mib", ours), target=memory, summary=max)


class _Shop:
    """A data folder whose reports are up to date, and that gets an hour's events at each round."""

    @classmethod
    @contextmanager
    def of(cls, options, events, weeks=4, running=1):
        if options.rounds > programme.HELD_HOURS:
            raise WrongResultError(f"there are events for only {programme.HELD_HOURS} rounds")
        made = options.data / f"steady-{options.scaled(events)}-{weeks}-{running}"
        if not made.exists():
            measured("programme.steady_shop", made, options.scaled(events), weeks, running)
        folder = made.with_suffix(".running")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(made, folder, copy_function=os.link)
        try:
            yield cls(folder, programme.experiments(running), programme.end_of(weeks))
        finally:
            shutil.rmtree(folder)

    def __init__(self, folder, experiments, end):
        self._folder, self._experiments = folder, experiments
        self._at = end - timedelta(hours=programme.HELD_HOURS)
        self._prepared = False

    def refresh(self):
        run = partial(measured, "refreshing.refresh", self._folder, self._experiments)
        if not self._prepared:
            run(self._at, None)  # on all cores, as it is not timed
            self._prepared = True
        before, self._at = self._at, self._at + timedelta(hours=1)
        measured("refreshing.archive_held", self._folder, before, self._at)
        return run(self._at)

    def released(self):
        arguments = ("peers.released_report.full_report", self._folder, self._at)
        return measured(*arguments, source=released.source_tree())
