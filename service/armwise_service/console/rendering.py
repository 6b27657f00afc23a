"""Fills in the console's templates, which extend the report's."""

import contextvars
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TypeVar

import flask
import jinja2
from flask_wtf.csrf import generate_csrf

from armwise.files.names import plural
from armwise.render import numbers
from armwise.render.pages import environment
from armwise_service.console.sessions import STATIC_PREFIX, is_https, viewer
from armwise_service.log.disk import off_loop

T = TypeVar("T")

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
# The embedded log needs the same few threads for the app's events.
_one_at_a_time = threading.Lock()


def aside(work: Callable[[], T]) -> T:
    """Do a page's computing in a thread, so that the worker goes on answering the app."""
    context = contextvars.copy_context()
    with _one_at_a_time:
        return off_loop(lambda: context.run(work))


def page(template: str, status: int = 200, /, **values: object) -> flask.Response:
    """A whole page."""
    values |= {"viewer": viewer(), "request": flask.request}
    html = aside(lambda: _environment().get_template(template).render(values))
    return flask.Response(html, status)


def ago(moment: datetime) -> str:
    """`3 minutes ago`."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    passed = (plural(seconds // size, unit) for unit, size in _SECONDS.items() if seconds >= size)
    return next((f"{words} ago" for words in passed), "just now")


@cache
def _environment() -> jinja2.Environment:
    shared = environment()
    assert shared.loader
    own = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    pages = shared.overlay(loader=jinja2.ChoiceLoader([own, shared.loader]))
    pages.filters = shared.filters | {"ago": ago, "share": numbers.exact_percent}
    pages.globals = shared.globals | {
        "url_for": flask.url_for,
        "messages": flask.get_flashed_messages,
        "csrf_token": generate_csrf,
        "is_https": is_https,
        "plural": plural,
        "static": STATIC_PREFIX,
    }
    return pages
