"""Reports on the service's data, for the commands that read it themselves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from armwise_service.cli.output import tell
from armwise_service.settings import Settings

if TYPE_CHECKING:
    from armwise.model.experiment import Experiment
    from armwise.reporting.question import Asked
    from armwise_service.archive.reporting import Reported

# The `engine` and `limits` that reports are made with.
Options = Mapping[str, Any]

# Seconds to wait for the outbox to empty, and for the cache, before going without the cache.
_WAIT = 1.0
# A breakdown from the cache is worth waiting for the worker to finish a refresh.
_WAIT_FOR_ROWS = 20.0


@contextmanager
def from_data(
    settings: Settings,
    keys: Sequence[str],
    moment: datetime | None,
    asked: "Asked",
    options: Options,
) -> Iterator[dict[str, Callable[[], "Reported"]]]:
    """Each experiment's key, with the work that gives its report. No keys mean all."""
    from armwise.incremental.cache import locked
    from armwise.queries.duck import open_duckdb
    from armwise.reporting.question import NOTHING_MORE
    from armwise_service.archive.report_events import ReportEvents, drop_unneeded
    from armwise_service.archive.reporting import make_report
    from armwise_service.archive.snapshot import require_data, snapshot
    from armwise_service.log.outbox import Outbox

    def job(experiment: "Experiment", events: ReportEvents) -> "Reported":
        if on_duckdb:
            made = events.report(experiment, moment, asked)
        else:
            made = make_report(taken, experiment, moment, asked=asked, **options)
        if made.unrecorded:
            tell(f"what is new in {experiment.key} is not on record, as {made.unrecorded}")
        return made

    require_data(settings)
    on_duckdb, limits = options["engine"] is open_duckdb, options["limits"]
    with ExitStack() as lock:
        cache = None
        # The cache is of the present, and holds no event that is still in the outbox.
        if on_duckdb and not moment and Outbox(settings.outbox_folder, 0).empties_within(_WAIT):
            cache = lock.enter_context(
                locked(settings.cache_folder, _WAIT if asked == NOTHING_MORE else _WAIT_FOR_ROWS)
            )
        with snapshot(settings, keys=keys, with_outbox=cache is None) as taken:
            shown = [one for one in taken.experiments if keys or not one.archived]
            for key in (key for key in taken.expired if not taken.defined[key].archived):
                tell(f"{key} is left out, as --keep-days has deleted its events")
            with suppress(OSError):
                drop_unneeded(taken, cache)
            # Those from the cache come first, as the worker may be waiting for it.
            with ReportEvents(taken, shown, cache, limits) as events:
                done = {k: _done(partial(job, e, events)) for k, e in events.cached.items()}
            lock.close()
            rest = [experiment for experiment in shown if experiment.key not in done]
            with ReportEvents(taken, rest, None, limits) as events:
                yield {e.key: done.get(e.key) or partial(job, e, events) for e in shown}


def _done(job: Callable[[], "Reported"]) -> Callable[[], "Reported"]:
    """Run a job now. What this returns gives its report, or raises its error."""
    result: Future[Reported] = Future()
    try:
        result.set_result(job())
    except Exception as error:
        result.set_exception(error)
    return result.result
