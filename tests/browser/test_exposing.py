"""What the public can reach under the prefix, and from which origins."""

import socket

import pytest

from tests.browser.helpers import EVENTS, NAMED_ORIGIN, SCRIPT, recommend, send
from tests.support.cli import armwise
from tests.web.helpers import detail, status_of

ALLOW = "Access-Control-Allow-Origin"
UNNAMED = "https://other.example.com"


def test_nothing_else_is_under_the_prefix(service):
    paths = service.get("/openapi.json").json()["paths"]
    assert {path for path in paths if path.startswith("/v1/browser")} == {EVENTS, SCRIPT}
    # By hand, as a client library would tidy these paths.
    for rest in ["", "../experiments", "..%2Fexperiments", "%2e%2e/../healthz", "tokens.py"]:
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
            connection.sendall(f"GET /v1/browser/{rest} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
            assert status_of(connection) == 404


def test_the_script_can_be_cached_and_needs_no_key(service):
    reply = service.get(SCRIPT, key=None)
    assert reply.headers["Content-Type"].startswith("text/javascript")
    assert "max-age=3600" in reply.headers["Cache-Control"]
    for tag, status in [(f"W/{reply.headers['ETag']}", 304), ('"older"', 200)]:
        assert service.get(SCRIPT, key=None, headers={"If-None-Match": tag}).status == status


@pytest.mark.parametrize("origin", [NAMED_ORIGIN, "capacitor://localhost"])
def test_a_named_origin_can_read_every_reply(service, origin):
    token, headers = recommend(service)["token"], {"Origin": origin}
    replies = [send(service, token, headers), send(service, "forged", headers)]
    replies.append(service.request("OPTIONS", EVENTS, key=None, headers=headers))
    assert [(r.status, r.headers[ALLOW]) for r in replies] == [(s, origin) for s in (204, 403, 204)]
    assert replies[-1].headers["Access-Control-Allow-Headers"] == "Content-Type"


@pytest.mark.parametrize("origin", [UNNAMED, "null", f"{NAMED_ORIGIN}.other.example.com"])
def test_an_unnamed_origin_is_refused_and_logs_nothing(service, logged, origin):
    got, headers = recommend(service), {"Origin": origin, "Sec-Fetch-Site": "same-site"}
    preflight = service.request("OPTIONS", EVENTS, key=None, headers=headers)
    for reply in (send(service, got["token"], headers), preflight):
        assert "--browser-origins" in detail(reply, 403)
        assert ALLOW not in reply.headers
    assert logged(request=got["request"]) == []


def test_the_own_origin_needs_no_setting_even_if_a_proxy_rewrites_host(service):
    token = recommend(service)["token"]
    for headers in [{"Origin": service.url}, {"Origin": UNNAMED, "Sec-Fetch-Site": "same-origin"}]:
        reply = send(service, token, headers)
        assert (reply.status, ALLOW in reply.headers) == (204, False)


@pytest.mark.parametrize("origins", ["*", f"{NAMED_ORIGIN} shop.example.com/cart"])
def test_serve_refuses_what_is_no_origin(tmp_path, origins):
    done = armwise("serve", "--data", tmp_path, "--browser-origins", origins, expect=2)
    assert f"--browser-origins has {origins.split()[-1]!r}" in done.stderr
