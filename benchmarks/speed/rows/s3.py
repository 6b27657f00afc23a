"""The requests that a small shop's service sends to S3."""

import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed.figures import Figure, WrongResultError
from benchmarks.speed.released import source_tree
from tests.support.s3 import counting, start_s3
from tests.support.service import Service, definition

_MONTH_SECONDS = 30 * 86_400
# A whole number of the rounds of archiving and of tending.
_SECONDS = 900
_WARM_UP_SECONDS = 30


def requests(options):
    """Both releases side by side with their defaults: one experiment, and four events a second.

    Merged files are deleted only after an hour, so neither side's count has those deletions.
    """
    seconds, warm_up = options.scaled(_SECONDS), options.scaled(_WARM_UP_SECONDS)
    released = ":".join(str(source_tree() / part) for part in ("analysis", "service"))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="armwise-bench-")))
        endpoint = stack.enter_context(start_s3(folder))
        services, proxies = [], []
        for name, env in (("ours", {}), ("released", {"PYTHONPATH": released})):
            (folder / name).mkdir()
            proxies.append(stack.enter_context(counting(endpoint)))
            args = ["--archive", proxies[-1].location(name)]
            services.append(
                stack.enter_context(Service(folder / name, workers=1, args=args, env=env))
            )
            services[-1].launch(definition("feed"))
            services[-1].report("feed")
        _shop(services, range(warm_up))
        before = [proxy.paid() for proxy in proxies]
        _shop(services, range(warm_up, warm_up + seconds))
        ours, theirs = (proxy.paid() - then for proxy, then in zip(proxies, before, strict=True))
        downloads = Counter(proxies[0].downloads())
        if any("has stopped" in service.output() for service in services):
            raise WrongResultError("a worker could not do its work")
    if not theirs:
        raise WrongResultError("the released worker sent no request")
    millions = [[count * _MONTH_SECONDS / seconds / 1e6] for count in (ours, theirs)]
    yield Figure("million write and list requests a month, against released", *millions, "≤ 0.1")
    yield Figure("the same, alone", millions[0], target="≤ 1.17")
    yield Figure("most downloads of one file", [max(downloads.values(), default=0)], target="≤ 1")


def _shop(services, numbers):
    """Each second a user enters, is shown a list, clicks, and buys or comes back."""
    began = time.monotonic()
    for passed, number in enumerate(numbers, 1):
        draw, user, request = random.Random(number), f"user-{number}", f"request-{number}"
        events = [
            {"type": "impression", "experiment": "feed", "request": request, "items": ["a", "b"]},
            {"type": "click", "request": request, "item": "a"},
            {"type": "conversion", "value": 9.5} if draw.random() < 0.1 else {"type": "visit"},
        ]
        for service in services:
            service.assign("feed", user)
            if service.send([e | {"user": user} for e in events])["accepted"] != len(events):
                raise WrongResultError("events were rejected")
        time.sleep(max(0, began + passed - time.monotonic()))
