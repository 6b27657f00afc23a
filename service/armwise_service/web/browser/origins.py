"""Which pages may send tokens: those of the service's own origin, and those that are named."""

import re
from functools import cache
from wsgiref.types import WSGIEnvironment

from armwise.errors import InputError

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@cache
def named_origins(setting: str | None) -> frozenset[str]:
    """The origins in `--browser-origins`, as browsers write them."""
    return frozenset(map(_as_browsers_write, re.findall(r"[^\s,]+", setting or "")))


def is_from_another_origin(environ: WSGIEnvironment) -> bool:
    """Whether a page of another origin sent this. A mobile app sends no `Origin`."""
    origin = environ.get("HTTP_ORIGIN")
    return not (
        origin is None
        or origin.partition("://")[2] == environ.get("HTTP_HOST")
        # A proxy may have rewritten Host, but the browser's own word holds.
        or environ.get("HTTP_SEC_FETCH_SITE") == "same-origin"
        # Over plain HTTP browsers do not say. So the script does, in a header that a page of
        # another origin could send only after a preflight that allowed it, and none does.
        or "HTTP_ARMWISE_SAME_ORIGIN" in environ
    )


def _as_browsers_write(typed: str) -> str:
    origin = typed.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise InputError(
            f"--browser-origins has {typed!r}, which is no origin: give each in full, in ASCII "
            "and without a path or `*`, such as https://shop.example.com"
        )
    return origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], ""))
