"""The Jinja environment that all pages share."""

from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from armwise.render import numbers
from armwise.render.text import plain, shorten, with_code

_HERE = Path(__file__).parent
STYLESHEET = _HERE / "static" / "report.css"


@cache
def environment() -> jinja2.Environment:
    """Escapes all that it prints. Other pages can `overlay` it to include the report's parts."""
    shared = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    shared.filters.update(
        number=numbers.number,
        percent=numbers.percent,
        count=numbers.count,
        p_value=numbers.p_value,
        day=numbers.day,
        moment=numbers.moment,
        shorten=shorten,
        coded=_coded,
    )
    shared.globals["stylesheet"] = Markup(STYLESHEET.read_text(encoding="utf-8"))
    return shared


def _coded(text: str) -> Markup:
    return Markup(with_code(text, escape, Markup("<code>{}</code>").format))


def render_template(name: str, /, **values: object) -> str:
    """Fill in a template."""
    return environment().get_template(name).render(values)
