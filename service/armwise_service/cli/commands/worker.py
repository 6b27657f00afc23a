"""`armwise worker`, and the hidden commands by which the service starts its own children."""

import signal
import threading
from pathlib import Path

import typer

from armwise_service.cli.setting_options import SERVING, with_settings
from armwise_service.settings import Settings

app = typer.Typer()


@app.command()
@with_settings(SERVING)
def worker(settings: Settings) -> None:
    """Archive the log and refresh the reports, beside `serve --no-worker`."""
    _work(settings)


@app.command(hidden=True)
@with_settings(SERVING)
def supervised_worker(settings: Settings) -> None:
    """The worker as a child of `serve`. It ends when its standard input does."""
    from armwise_service.server.worker_supervisor import exit_with_parent

    threading.Thread(target=exit_with_parent, daemon=True).start()
    _work(settings)


@app.command(hidden=True)
@with_settings(SERVING)
def reporter(settings: Settings, scratch: Path) -> None:
    """The worker's child that makes the reports."""
    from armwise_service.worker.report_process import answer_requests

    answer_requests(settings, scratch)


def _work(settings: Settings) -> None:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # In a thread, as a handler that interrupts `stop.wait` would block on the event's own lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())

    from armwise_service.telemetry.logs import configure_logging
    from armwise_service.worker.worker import work

    configure_logging()
    work(settings, stop)
