"""`armwise experiment`: definitions and their states, through a running service."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from armwise.errors import InputError
from armwise_service.cli.output import JsonFlag, print_json, progress
from armwise_service.cli.service_client import Client, ServiceError, UrlOption, author
from armwise_service.cli.setting_options import DataOption
from armwise_service.settings import Settings

if TYPE_CHECKING:
    from armwise.model.experiment import Experiment
    from armwise.results.report import Report

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Define, start, pause and stop experiments.")
app.add_typer(group, name="experiment")

KeyArgument = Annotated[str, typer.Argument(metavar="KEY", help="The experiment's key.")]
_DATA = Settings().data
_REPORT_WAIT_SECONDS = 10


@group.command()
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A definition, as TOML or JSON.")],
    revision: Annotated[
        int | None,
        typer.Option(
            min=1, help="The revision that the edit is based on: refused if not the latest."
        ),
    ] = None,
    url: UrlOption = None,
    data: DataOption = _DATA,
    json: JsonFlag = False,
) -> None:
    """Create an experiment from a file, or update it."""
    from armwise.files.definitions import read_experiment
    from armwise_service.cli.experiment_text import applied

    edit = read_experiment(file)
    if revision is not None:
        edit = msgspec.structs.replace(edit, revision=revision)
    client = Client.connect(url, data, "admin")
    current = _current(client, edit.key)
    if current is not None and not edit.revision:
        _refuse_stale(file, edit, current)
    stored = client.put(edit, based_on=current.revision if current else None)
    _print(stored, applied(current, stored), json)


@group.command("list")
def list_all(url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False) -> None:
    """List the experiments."""
    from armwise_service.cli.experiment_text import listing

    experiments = Client.connect(url, data, "read").experiments()
    _print({"experiments": experiments}, listing(experiments), json)


@group.command()
def show(
    key: KeyArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Show a definition with its state and history."""
    from armwise_service.cli.experiment_text import details

    experiment = Client.connect(url, data, "read").experiment(key)
    _print(experiment, details(experiment), json)


@group.command()
def start(
    key: KeyArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Start a draft, which freezes its arms and plan, or resume a paused experiment."""
    from armwise_service.experiments.resume_warning import resume_warnings

    client = Client.connect(url, data, "admin")
    started, warnings = client.command(key, "start"), []
    with suppress(InputError):  # there may be no report yet
        warnings = resume_warnings(client.report(key))
    users = "the users that it admits" if started.layer or started.targeting else "users"
    lines = [f"{key} is running, on {started.traffic * 100:g}% of {users}."]
    lines += [f"Warning: {warning}" for warning in warnings]
    warned = {"warnings": warnings} if warnings else {}
    _print(msgspec.structs.asdict(started) | warned, lines, json)


@group.command()
def pause(
    key: KeyArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Give everyone the control at once, until the next start."""
    paused = Client.connect(url, data, "admin").command(key, "pause")
    lines = [
        f"{key} is paused. Everyone gets {paused.control}.",
        "Those who have entered stay in the results, and so does any harm alert.",
    ]
    _print(paused, lines, json)


@group.command()
def stop(
    key: KeyArgument,
    ship: Annotated[
        str | None, typer.Option(metavar="ARM", help="Give everyone this arm from now on.")
    ] = None,
    url: UrlOption = None,
    data: DataOption = _DATA,
    json: JsonFlag = False,
) -> None:
    """End an experiment for good, and say which windows that cuts short and if a look is left."""
    from armwise_service.cli.experiment_text import stopped_lines

    client = Client.connect(url, data, "admin")
    stopped = client.command(key, "stop", {"ship": ship})
    with progress("Stopped. Counting the windows that this cuts short"):
        report = _report_since_stop(client, stopped)
    counted: dict[str, object] = dict.fromkeys(("cut_short", "verdict", "next_look"))
    if report and report.state == "stopped":
        counted = {
            "cut_short": report.open_windows,
            "verdict": report.decision.verdict,
            "next_look": report.decision.next_look,
        }
    _print(msgspec.structs.asdict(stopped) | counted, stopped_lines(stopped, report), json)


@group.command()
def unblind(
    key: KeyArgument, url: UrlOption = None, data: DataOption = _DATA, json: JsonFlag = False
) -> None:
    """Let a blind experiment's reports show outcomes by arm. The moment is recorded."""
    unblinded = Client.connect(url, data, "admin").command(key, "unblind")
    _print(unblinded, [f"{key} is unblinded: its reports now show outcomes by arm."], json)


def _current(client: Client, key: str) -> "Experiment | None":
    try:
        return client.experiment(key)
    except ServiceError as error:
        if error.status != 404:
            raise
        return None


def _refuse_stale(file: Path, edit: "Experiment", current: "Experiment") -> None:
    from armwise_service.experiments.edit_history import undone_by

    if undone := undone_by(edit, current, author()):
        raise InputError(
            f"{file} would undo {undone}: see `armwise experiment show {edit.key}` and take it "
            f"into the file, or add --revision {current.revision} to undo it"
        )


def _report_since_stop(client: Client, stopped: "Experiment") -> "Report | None":
    """The first report that knows of the stop or, if the worker is slow or absent, the latest."""
    deadline, report = time.monotonic() + _REPORT_WAIT_SECONDS, None
    while time.monotonic() < deadline:
        with suppress(InputError):
            report = client.report(stopped.key)
            if report.state == "stopped":
                break
        time.sleep(0.2)
    return report


def _print(value: object, lines: list[str], json: bool) -> None:
    from armwise.render.text import plain

    if json:
        print_json(value)
    else:
        print("\n".join(map(plain, lines)))
