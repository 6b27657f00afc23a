"""The script in Chromium, behind a proxy that gives it another path and rewrites Host."""

import json

import pytest

from tests.browser.helpers import PAGE, recommend
from tests.support.browser import open_page
from tests.support.docs import code_block
from tests.support.recommenders import FakeRecommender
from tests.support.service import eventually

SCRIPT = '<!doctype html><script src="/lists/armwise.js"></script>'


@pytest.fixture
def site(service):
    """Serves `html` at /, and the service's prefix at /lists/ unless it is `down`."""

    def answer(handler):
        method, path, headers, body = handler.seen
        if not path.startswith("/lists/"):
            page = server.html if path == "/" else "<h1>Another page</h1>"
            return handler.reply(page.encode(), **{"Content-Type": "text/html"})
        if server.down and method == "POST":
            return handler.reply({}, 503)
        # Without Sec-Fetch-Site, which browsers send only over HTTPS and to their own machine.
        kept = {name: headers[name] for name in headers.keys() & {"origin", "armwise-same-origin"}}
        path = path.replace("/lists/", "/v1/browser/")
        got = service.request(method, path, body and json.dumps(body).encode(), None, kept)
        return handler.reply(got.data, got.status, **{"Content-Type": "text/javascript"})

    with FakeRecommender(answer) as server:
        server.down = False
        yield server


@pytest.fixture
def show(browser, site):
    def show(html):
        site.html = html
        return open_page(browser, site.url)

    yield show
    for context in browser.contexts:
        context.close()


def shelf(got, style="", item="float: left; width: 50%; height: 100%", frame="display: contents"):
    """A list whose two items fill it, in a frame that by default has no box."""
    items = (
        f'<a data-armwise-item="{id}" href="/{id}" style="{item}"><b>{id}</b></a>'
        for id in got["items"]
    )
    place = "position: absolute; top: 0"
    style = f"{place}; width: 200px; height: 200px; {style}"
    html = f'<div data-armwise-token="{got["token"]}" style="{style}">{"".join(items)}</div>'
    return f'<section style="{place}; overflow: hidden; {frame}">{html}</section>'


def types(logged, got):
    return [event["type"] for event in logged(request=got["request"])]


def posts(site):
    return [seen.body for seen in site.seen if seen.method == "POST"]


def test_only_lists_that_are_really_seen_count(service, show, site, logged):
    tile, window = "float: left; width: 400px; height: 100px", "width: 400px; height: 100px"
    seen = {
        "plain": [],
        "just over half": ["top: 690px"],
        "fifty windows tall": ["top: 300px; height: 40000px"],
        "wider than the window": ["width: 9000px"],
        "flat, around floats": ["position: static; height: 0; width: 800px", tile],
        "with no box": ["display: contents", tile],
        "a carousel's track": ["width: 1200px", tile, window],
        "a track that was moved on": ["width: 1200px; translate: -400px", tile, window],
        "scrolling in a frame": ["", "display: block; height: 900px", window + "; height: 500px"],
    }
    unseen = {
        "below the fold": ["top: 2000px"],
        "just under half": ["top: 730px"],
        "tall, and barely begun": ["top: 500px; height: 40000px"],
        "mostly off to the left": ["left: -150px"],
        "not displayed": ["display: none"],
        "hidden": ["visibility: hidden"],
        "transparent": ["opacity: 0"],
        "with hidden items": ["", "display: none"],
        "a track that was moved past its items": ["width: 1200px; translate: -800px", tile, window],
        "a carousel mostly off screen": ["width: 1200px", tile, window + "; left: -300px"],
        "behind a slit": ["", tile, "width: 400px; height: 20px"],
    }
    styles = seen | unseen
    lists = {name: recommend(service, name) for name in styles}
    tokenless = [shelf({"token": word, "items": ["i"]}) for word in ("", "None")]
    page = show("".join([SCRIPT, *tokenless, *(shelf(lists[n], *styles[n]) for n in styles)]))

    def counted():
        return {event["user"] for event in logged(type="impression")} & styles.keys()

    eventually(lambda: counted() >= seen.keys())
    # A glimpse, of three frames.
    page.evaluate("""async () => {
        scrollTo(0, 1900);
        for (const _ of "123") await new Promise(requestAnimationFrame);
        scrollTo(0, 0);
    }""")
    later = recommend(service)
    page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", shelf(later))
    eventually(lambda: types(logged, later))
    assert counted() == seen.keys()
    assert len(posts(site)) == len(seen) + 1

    page.evaluate("scrollTo(0, 1900)")
    eventually(lambda: counted() == {*seen, "below the fold", "tall, and barely begun"})
    assert page.problems == []


def test_a_hidden_tab_sees_nothing_and_a_new_token_is_a_new_list(service, show, site, logged):
    first, second = recommend(service), recommend(service)
    # A headless tab is never hidden, so the page is only told that it is.
    hide = "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
    page = show(f"<script>{hide}</script>{SCRIPT}{shelf(first)}")
    page.wait_for_timeout(1600)
    assert posts(site) == []
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    eventually(lambda: types(logged, first))
    page.locator("div").evaluate("(e, token) => e.dataset.armwiseToken = token", second["token"])
    eventually(lambda: types(logged, second))


def test_clicks_count_by_the_middle_button_and_after_going_back(service, show, site, logged):
    got = recommend(service, count=4)
    meddling = """<script>
        document.addEventListener("click", event => event.stopPropagation(), true);
        addEventListener("pageshow", event => window.restored = event.persisted);
    </script>"""
    page = show(SCRIPT + meddling + shelf(got, item="display: block"))
    page.click("text=sku-1", button="right")
    page.click("text=sku-2", button="middle")
    spot = page.locator("text=sku-4").bounding_box()
    page.press("a >> nth=2", "Enter")
    page.wait_for_url("**/sku-3")

    # Playwright loses track of a page that comes from the cache, so Chromium is asked directly.
    chromium = page.context.new_cdp_session(page)
    page.evaluate("history.back()")
    restored = {"expression": "window.restored === true"}
    eventually(lambda: chromium.send("Runtime.evaluate", restored)["result"].get("value"))

    def click_last():
        page.mouse.click(spot["x"] + 2, spot["y"] + 2)
        return logged(request=got["request"], item="sku-4")

    eventually(click_last)
    clicks = logged(request=got["request"], type="click")
    assert sorted(event["item"] for event in clicks) == ["sku-2", "sku-3", "sku-4"]
    assert types(logged, got).count("impression") == 1


def test_the_pages_html_logs_a_click_that_met_a_503(service, show, site, logged):
    got, site.down = recommend(service), True
    html = code_block(PAGE, "html", "TOKEN").replace("/v1/browser/", "/lists/")
    page = show(html.replace("TOKEN", got["token"]))
    page.click("text=Teapot", button="middle")
    eventually(lambda: sum("item" in body for body in posts(site)) >= 2)
    assert types(logged, got) == []
    site.down = False
    page.goto(f"{site.url}/elsewhere")
    eventually(lambda: "click" in types(logged, got))


def test_a_page_of_an_unnamed_origin_logs_nothing(service, show, logged):
    got = recommend(service)
    page = show(f'<script src="{service.url}/v1/browser/armwise.js"></script>{shelf(got)}')
    refused = {"route": "/v1/browser/events", "method": "POST", "status": "403"}
    before = service.metric("armwise_http_requests_total", **refused)
    page.click("text=sku-1")
    eventually(lambda: service.metric("armwise_http_requests_total", **refused) > before)
    posing = """([url, token]) => fetch(url, {
        method: "POST", body: JSON.stringify({token}), headers: {"Armwise-Same-Origin": "1"}
    }).then(() => "sent", () => "blocked")"""
    page.wait_for_url("**/sku-1")
    assert page.evaluate(posing, [f"{service.url}/v1/browser/events", got["token"]]) == "blocked"
    assert types(logged, got) == []
