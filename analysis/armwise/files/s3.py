"""Opening an address on S3, or on a server that speaks like it."""

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode

import pyarrow as pa

from armwise.errors import InputError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem


def open_s3(location: str, name: str) -> tuple["FileSystem", str]:
    """The file system, and the path on it. `name` stands for the address in a message."""
    from pyarrow.fs import FileSystem

    address, _, query = location.partition("?")
    options = dict(parse_qsl(query))
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    # With no region PyArrow asks Amazon for the bucket's, even if the server is not Amazon's.
    if region or endpoint or "endpoint_override" in options:
        options.setdefault("region", region or "us-east-1")
    # A small file is then one request instead of the three of an upload in parts.
    options.setdefault("allow_delayed_open", "true")
    try:
        if address.startswith("s3://") and address[5:].strip("/"):
            address = address.replace(" ", "%20").replace("[", "%5B").replace("]", "%5D")
            filesystem, root = FileSystem.from_uri(f"{address}?{urlencode(options)}")
            return filesystem, root.rstrip("/")
    except pa.ArrowInvalid:
        pass  # Its message quotes the URL, which may hold a secret key.
    raise InputError(
        f"{name} must be a folder or s3://BUCKET/PATH, with the options "
        "region, endpoint_override and scheme if need be"
    )


def without_secrets(url: str) -> str:
    """An address for a message: no user, password or options."""
    return re.sub(r"(?s)(?<=://).*@", "", url).partition("?")[0]
