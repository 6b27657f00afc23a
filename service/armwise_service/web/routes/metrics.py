"""Metrics that all experiments share."""

from armwise_service.web.route import Route

ROUTES: tuple[Route, ...] = ()
