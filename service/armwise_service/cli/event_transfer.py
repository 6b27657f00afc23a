"""Sends events to a running service and fetches them from it, for `--url`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import urlencode

import typer

from armwise.errors import InputError
from armwise_service.cli.service_client import Client
from armwise_service.web.transfer_limits import FILE_TYPE, MAX_SECONDS, MAX_UPLOAD_BYTES

# A little longer than the service waits for its own command, so that its reason arrives.
_WAIT_SECONDS = MAX_SECONDS + 60
_PIECE_BYTES = 2**16


def _not_blank(url: str | None) -> str | None:
    """An unset shell variable must not send events to another place than was meant."""
    if url is not None and not url.strip():
        raise InputError("--url is blank: give the service's address, or leave --url out")
    return url


# It has no variable, as ARMWISE_URL is often set where these commands should use the archive.
TransferUrlOption = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        help="Go through the service at this address, with the admin key.",
        callback=_not_blank,
    ),
]


def upload_events(url: str, data: Path, file: Path, *, dry_run: bool) -> bytes:
    """Have the service import a Parquet file. Gives what `import --json` printed there."""
    client, size = Client.connect(url, data, "admin"), file.stat().st_size
    if size > MAX_UPLOAD_BYTES:
        raise InputError(
            f"the events come to {size / 2**20:,.0f} MiB of Parquet, and --url takes "
            f"{MAX_UPLOAD_BYTES // 2**20:,} MiB at a time: import them in parts"
        )
    path = "/v1/archive/import?dry_run=true" if dry_run else "/v1/archive/import"
    headers = {"Content-Type": FILE_TYPE, "Content-Length": str(size)}
    with file.open("rb") as body:
        response = client.send("POST", path, "admin", body, headers, _WAIT_SECONDS)
    client.decoded(response, dict)
    return response.data


def download_events(url: str, data: Path, format: str, types: Sequence[str]) -> Iterator[bytes]:
    """The service's export, piece by piece. One that breaks off ends in an InputError."""
    import urllib3

    client = Client.connect(url, data, "admin")
    path = f"/v1/archive/export?{urlencode({'format': format, 'type': types}, doseq=True)}"
    with client.send("GET", path, "admin", wait_seconds=_WAIT_SECONDS, stream=True) as response:
        if response.headers.get("Content-Type") != FILE_TYPE:
            raise client.not_armwise(response)
        try:
            yield from response.stream(_PIECE_BYTES)
        except urllib3.exceptions.HTTPError:
            raise InputError(
                "the export broke off before its end: run it again, or see the service's log"
            ) from None
