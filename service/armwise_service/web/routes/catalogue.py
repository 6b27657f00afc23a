"""The item catalogue."""

from armwise_service.web.route import Route

ROUTES: tuple[Route, ...] = ()
