"""Analysis of recommender experiments, from paths or from pandas, Polars or Arrow tables."""

from typing import TYPE_CHECKING

from armwise.errors import InputError
from armwise.lazy import exports

if TYPE_CHECKING:
    from armwise import offline
    from armwise.reporting.api import report, users
    from armwise.reporting.compare import compare

__all__ = ["InputError", "compare", "offline", "report", "users"]

__getattr__ = exports(
    __name__,
    {
        "compare": "armwise.reporting.compare",
        "offline": "armwise.offline",
        "report": "armwise.reporting.api",
        "users": "armwise.reporting.api",
    },
)
