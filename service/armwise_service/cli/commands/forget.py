"""`armwise forget`"""

from contextlib import closing
from typing import Annotated

import typer

from armwise_service.cli.output import JsonFlag, print_json, progress
from armwise_service.cli.setting_options import READING, with_settings
from armwise_service.settings import Settings

app = typer.Typer()


@app.command()
@with_settings(READING)
def forget(
    settings: Settings,
    user: Annotated[str, typer.Argument(metavar="USER", help="An account or cookie id.")],
    as_json: JsonFlag = False,
) -> None:
    """Erase a user and their aliases everywhere, for good. Later events of theirs are dropped."""
    from armwise.model.values import clean_user
    from armwise_service.archive import erasure
    from armwise_service.archive.archive import Archive, failures_as_input_errors
    from armwise_service.archive.snapshot import require_data
    from armwise_service.storage import Storage

    user = clean_user(user, "USER")
    require_data(settings)
    with failures_as_input_errors(), closing(Storage(settings)) as storage, progress("Erasing"):
        storage.prepare(durable=False)
        erased = erasure.forget(storage, Archive.of(settings), user)
    if as_json:
        print_json(erased)
        return
    print(f"Forgot {', '.join(map(repr, erased.ids))} and erased {erased.events:,} events")
    for key in erased.forced_in:
        print(f"The definition of {key} still names one of these ids in `overrides`")
    if erased.purge_failure:
        print(f"The log's files may hold the id until they are rewritten: {erased.purge_failure}")
    if erased.cache_failure:
        print(f"The cache may still hold their events, as {erased.cache_failure}: delete it")
