"""`armwise notify`."""

import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

from armwise.errors import InputError
from armwise_service.cli.setting_options import with_settings
from armwise_service.settings import Settings, variable

app = typer.Typer()


@app.command()
@with_settings(("notify", "public_url"))
def notify(
    settings: Settings,
    test: Annotated[
        bool, typer.Option("--test", metavar="", help="Send a trial notice to each channel.")
    ] = False,
) -> None:
    """Try the channels to which the worker sends verdicts, alerts and the weekly digest."""
    if not test:
        raise InputError("the worker sends the notices: to try their channels, add --test")
    if not settings.notify:
        raise InputError(f"there is no channel: set {variable('notify')} to some Apprise URLs")
    from armwise_service.notices.channels import NotDeliveredError, open_channels
    from armwise_service.notices.notice import Notice

    channels, errors = open_channels(settings.notify)
    said = "Verdicts, harm alerts, dropped arms and the weekly digest will arrive here."
    trial = Notice("test", "A trial notice from Armwise", [said], "info", datetime.now(UTC), "/")
    faults = list(map(str, errors))
    for channel in channels:
        try:
            channel.send(trial, settings.console_url)
        except NotDeliveredError as error:
            faults.append(f"channel {channel.name} did not take it: {error}")
        else:
            print(f"Sent to channel {channel.name}.")
    for fault in faults:
        print(f"armwise: {fault}", file=sys.stderr)
    if faults:
        raise typer.Exit(2)
