"""How old running experiments' reports get, while the worker has everything else to do as well."""

import itertools
import os
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from armwise.model.events import Event
from armwise_service.archive.archive import Archive
from armwise_service.log.batches import encode_batch
from armwise_service.settings import Settings, armwise_command
from armwise_service.storage import Storage
from benchmarks.speed.figures import Figure, WrongResultError
from benchmarks.speed.logs import EVENTS_PER_USER
from benchmarks.speed.programme import live_shop
from tests.support.stored import refresh_now

RUNNING, STOPPED = 20, 50
_SECONDS = 600
# Even at a small scale, long enough for a refresh after the `forget`.
_LEAST_SECONDS = 90
_FIRST_REPORTS_SECONDS = 3600


def report_ages(options):
    """A worker with its defaults. Ages count from when each running experiment has had a refresh.

    The stopped ones have their reports beforehand. A `forget` comes a third of the way in.
    """
    events = options.scaled(10_000_000)
    seconds = max(options.scaled(_SECONDS), _LEAST_SECONDS)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="armwise-bench-")))
        settings = Settings(data=folder / "data")
        live_shop(settings.data, events, running=RUNNING, stopped=STOPPED)
        storage = stack.enter_context(closing(Storage(settings)))
        storage.prepare()
        storage.definitions.offer(Archive.of(settings).definitions())
        storage.definitions.refresh()
        stopped = [f"feed-{number}" for number in range(RUNNING, RUNNING + STOPPED)]
        if not refresh_now(storage, *stopped):
            raise WrongResultError("some stopped experiments got no report")
        shop = _Shop(storage, events // EVENTS_PER_USER)
        _start(stack, settings, "worker")

        began = time.time()
        while min(shop.second()) == 0:
            if time.time() > began + _FIRST_REPORTS_SECONDS:
                raise WrongResultError("some running experiments got no report")
        built = time.time()
        while min(shop.second()) < built:
            if time.time() > built + _FIRST_REPORTS_SECONDS:
                raise WrongResultError("some running experiments got no second report")

        ages, forget, watched = [], None, time.time()
        while (passed := time.time() - watched) < seconds or forget.poll() is None:
            if forget is None and passed > seconds / 3:
                forget = _start(stack, settings, "forget", "user-1")
            oldest = min(shop.second())
            ages.append(time.time() - oldest)
        failures = [s.failure for s in storage.report_statuses.all().values() if s.failure]
        if forget.returncode or any(failure.attempts > 1 for failure in failures):
            raise WrongResultError(f"forget ended with {forget.returncode}; failures: {failures}")
        redone = sum(storage.reports.stamp(key).as_of > began for key in stopped)
    yield Figure("greatest age of a running report, seconds", [max(ages)], target="< 300")
    yield Figure("seconds until every running experiment had its first report", [built - began])
    yield Figure(f"stopped experiments, of {STOPPED}, redone for their own people", [redone])


def _start(stack, settings, *arguments):
    environment = os.environ | settings.environment()
    process = subprocess.Popen(
        armwise_command(*arguments), env=environment, stdout=subprocess.DEVNULL
    )
    stack.enter_context(process)
    stack.callback(process.terminate)
    return process


class _Shop:
    """About the archive's own pace: each second a known user's three events, and a new entrant."""

    def __init__(self, storage, users):
        self._storage, self._users = storage, users
        self._draw, self._numbers = random.Random(1), itertools.count()

    def second(self):
        """Log a second's events, and give the moment that each running report is as of, or 0."""
        time.sleep(1)
        draw, number = self._draw, next(self._numbers)
        user, request = f"user-{draw.randrange(2 * self._users)}", f"live-{number}"
        key = f"feed-{draw.randrange(RUNNING)}"
        events = [
            {"type": "visit"},
            {"type": "impression", "experiment": key, "request": request, "items": ["sku-1"]},
            {"type": "click", "request": request, "item": "sku-1"},
            {"type": "exposure", "experiment": key, "arm": "a" if number % 2 else "b"}
            | {"user": f"new-{number}"},
        ]
        if number % 60 == 0:
            events.append({"type": "identify", "user": f"account-live-{number}", "alias": user})
        common = {"user": user, "id": request, "time": datetime.now(UTC)}
        self._storage.log.append(encode_batch(msgspec.convert(common | e, Event) for e in events))
        stamps = self._storage.reports.stamps()
        keys = (f"feed-{number}" for number in range(RUNNING))
        return [stamps[key].as_of if key in stamps else 0 for key in keys]
