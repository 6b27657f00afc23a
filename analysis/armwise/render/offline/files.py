"""An offline result as files."""

from pathlib import Path

import msgspec

from armwise.errors import InputError
from armwise.render.document import Document
from armwise.render.printers.html import html_page


def write_page(document: Document, result: object, page: Path) -> None:
    """Write the page, and beside it the result as JSON."""
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_text(html_page(document), encoding="utf-8")
        encoded = msgspec.json.format(msgspec.json.encode(result))
        page.with_suffix(".json").write_bytes(encoded + b"\n")
    except OSError as error:
        raise InputError(f"cannot write to {page.parent}: {error.strerror}") from None
