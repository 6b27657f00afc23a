"""`armwise export`"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from armwise.errors import InputError
from armwise_service.cli.event_transfer import TransferUrlOption, download_events
from armwise_service.cli.output import progress
from armwise_service.cli.setting_options import READING, with_settings
from armwise_service.settings import Settings

app = typer.Typer()


@app.command()
@with_settings(READING)
def export(
    settings: Settings,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: standard output.")
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None,
        typer.Option(help="Default: by the suffix of --out, else jsonl."),
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", help="Only events of this type. Can be repeated."),
    ] = None,
    url: TransferUrlOption = None,
) -> None:
    """Write out every event once, in a form that `import` and `report --events` read."""
    from armwise.files.events import format_of, write_events
    from armwise.model.events import EVENT_TYPES
    from armwise.queries.extracts import clean_events
    from armwise_service.archive.snapshot import snapshot

    for name in types or ():
        if name not in EVENT_TYPES:
            raise InputError(f"--type is {name!r}, but the types are {', '.join(EVENT_TYPES)}")
    format = format or (format_of(out) if out else "jsonl")
    if format == "parquet" and not out and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal: give --out FILE")
    if url is not None:
        _save(download_events(url, settings.data, format, types or ()), out)
        return
    with snapshot(settings, all_days=True) as taken:
        events = clean_events(taken.events, types=types or None, join_identities=False)
        if out is None:
            write_events(events, sys.stdout.buffer, format)
            return
        with progress(f"Writing {out}"), _whole_file(out) as file:
            rows = write_events(events, file, format)
    print(f"Wrote {rows:,} events to {out}")


def _save(pieces: Iterable[bytes], out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.writelines(pieces)
        return
    with progress(f"Writing {out}"), _whole_file(out) as file:
        size = sum(map(file.write, pieces))
    print(f"Wrote {size:,} bytes of events to {out}")


@contextmanager
def _whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that gets its name once complete, so that half an export cannot pass for one."""
    special = path.exists() and not path.is_file()
    draft = path if special else path.with_name(f".{path.name}.part")
    try:
        file = draft.open("wb")
    except OSError as error:
        raise InputError(f"--out {path} cannot be written: {error.strerror}") from None
    try:
        with file:
            yield file
        if not special:
            draft.replace(path)
    finally:
        if not special:
            draft.unlink(missing_ok=True)
