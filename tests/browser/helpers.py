import json
from datetime import UTC, datetime

from armwise_service.web.browser.tokens import seal, unseal

PAGE = "docs/browser.md"
EVENTS, SCRIPT = "/v1/browser/events", "/v1/browser/armwise.js"
NAMED_ORIGIN = "https://shop.example.com"


def set_home(service, recommender):
    settings = {"default": {"name": "usual", "url": recommender.url}, "timeout_ms": 20_000}
    assert service.put("/v1/placements/home", settings).status in (200, 201)


def recommend(service, user="u", key="app", **fields):
    """A list with its token, from the placement `home` unless an experiment is named."""
    where = {} if "experiment" in fields else {"placement": "home"}
    body = {"user": user, "count": 2, "token": True, **where, **fields}
    reply = service.post("/v1/recommend", body, key=key)
    assert reply.status == 200, reply.data
    return reply.json()


def send(service, token, headers=None, **fields):
    """As the script does: with no key, and as plain text."""
    body = json.dumps({"token": token, **fields}).encode()
    headers = {"Content-Type": "text/plain", **(headers or {})}
    return service.post(EVENTS, body, key=None, headers=headers)


def aged(service, token, by):
    """The token as it would be had its list been served that much earlier."""
    grant = unseal(token, [service.keys["app"]], datetime.now(UTC), 3600)
    grant.impression.time -= by
    return seal(grant, service.keys["app"])


def forged(token):
    """The token with one character changed."""
    middle = len(token) // 2
    return token[:middle] + ("B" if token[middle] == "A" else "A") + token[middle + 1 :]
