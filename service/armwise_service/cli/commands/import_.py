"""`armwise import`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from armwise_service.cli.output import JsonFlag, print_json, progress
from armwise_service.cli.setting_options import READING, with_settings
from armwise_service.settings import Settings

app = typer.Typer()


@app.command("import")
@with_settings(READING)
def import_(
    settings: Settings,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="Events as JSON Lines, CSV, Parquet or xlsx."),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Bring in past events: every row or, if one is bad, none. A second import counts once."""
    from armwise_service.archive.archive import Archive, failures_as_input_errors
    from armwise_service.archive.importing import import_files
    from armwise_service.storage import Storage

    with (
        failures_as_input_errors(),
        closing(Storage(settings)) as storage,
        progress("Reading") as tell,
    ):
        storage.prepare(durable=False)
        archive = Archive(settings.archive_location)
        imported = import_files(storage, archive, files, tell)
    if as_json:
        print_json(imported)
        return
    print(f"Imported {imported.events:,} events into {archive.place}")
    if imported.left_out:
        print(f"Left out {imported.left_out:,} events of forgotten users")
    for note in imported.notes:
        print(note)
