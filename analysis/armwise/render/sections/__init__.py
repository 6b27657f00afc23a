"""The sections of a report. To add one, put a module here: every view then shows it.

A module has `section(report) -> Section`, and `ORDER`, which places it. Those under 100 lead the
page, and the others fold away. It is asked only once a user has entered, unless it sets
`BEFORE_ANY_USER`.
"""

import importlib
import pkgutil

from armwise.render.outline.blocks import Section
from armwise.render.outline.readings import users
from armwise.results.report import Report


def sections(report: Report) -> list[Section]:
    """The sections that have something to show, in reading order."""
    names = (found.name for found in pkgutil.iter_modules(__path__, f"{__name__}."))
    modules = sorted(map(importlib.import_module, names), key=lambda module: module.ORDER)
    built = (
        module.section(report)
        for module in modules
        if users(report) or getattr(module, "BEFORE_ANY_USER", False)
    )
    return [section for section in built if section.blocks]
