"""What a browser may log with a token."""

from armwise_service.web.route import Route

ROUTES: tuple[Route, ...] = ()
