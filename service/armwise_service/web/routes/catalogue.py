"""The item catalogue."""

from armwise.errors import InputError
from armwise.results.catalogue import CatalogueImport, CatalogueSummary
from armwise_service.web.error_replies import RefusalError
from armwise_service.web.route import Call, Reply, Route

MAX_CATALOGUE_BYTES = 128 * 2**20


def get_catalogue(call: Call) -> Reply:
    """Say how many items the catalogue has, and when it last changed."""
    return Reply(call.runtime.transfers.catalogue_summary())


def update_catalogue(call: Call) -> Reply:
    """Add and update items. The body is JSON, CSV or any table that `catalogue import` reads."""
    return _import(call, replace=False)


def replace_catalogue(call: Call) -> Reply:
    """Make the body's items the whole catalogue."""
    return _import(call, replace=True)


def _import(call: Call, *, replace: bool) -> Reply:
    # It may be a `dry_run` or a `replace`, and to ignore that would mislead.
    if name := next(iter(call.request.args), None):
        raise InputError(f"`{name}` is no parameter: POST updates items, and PUT replaces them all")
    if call.request.mimetype.startswith("multipart/"):
        raise RefusalError(415, "send the file itself as the body, as curl's --data-binary does")
    pieces = call.runtime.bodies.stream(call.environ, MAX_CATALOGUE_BYTES)
    return Reply(call.runtime.transfers.import_catalogue(pieces, replace=replace))


ROUTES = (
    Route(
        "GET", "/v1/catalogue", get_catalogue, "read", {200: CatalogueSummary}, refusals=(429, 500)
    ),
    *(
        Route(
            method,
            "/v1/catalogue",
            handler,
            "admin",
            {200: CatalogueImport},
            bytes,
            reads_body=True,
            refusals=(429, 500, 507),
        )
        for method, handler in (("POST", update_catalogue), ("PUT", replace_catalogue))
    ),
)
