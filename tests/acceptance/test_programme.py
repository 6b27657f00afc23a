"""One app, wired once, through a test, a ship, a holdback and the next test, on a real Redis."""

import json
import os
import subprocess
import sys
import tomllib
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.support.cli import armwise, clean_environment
from tests.support.docs import code_block, code_blocks
from tests.support.recommenders import FakeRecommender
from tests.support.redis import start_redis
from tests.support.reports import report_of
from tests.support.service import Service, definition, eventually

PLACEMENTS = ("home", "product", "cart")
PAGE = "docs/placements.md"


def names_its_path(handler):
    """Lists items such as `old/home-1`."""
    items = [f"{handler.path[1:]}-{number}" for number in range(2)]
    handler.reply({"items": items} if handler.seen.body else items)


class App:
    """All that the shop has of Armwise. Every third visitor signs in after their first list."""

    def __init__(self, service):
        self._service, self._orders = service, 0
        # The test's own books: experiment -> person -> their first arm; what each person did.
        self.entered, self.revenue = defaultdict(dict), Counter()

    def visit(self, person):
        """Gives the recommender behind each placement's list."""
        ids, seen = {"user": f"cookie-{person}"}, {}
        for placement in PLACEMENTS:
            asked = {"placement": placement, "properties": {"page": placement}, **ids}
            reply = self._service.post("/v1/recommend", asked, key="app").json()
            assert (reply["placement"], reply["fallback"]) == (placement, False)
            click = {"type": "click", "item": reply["items"][0], "request": reply["request"]}
            self._service.send([click | {"user": ids["user"], "experiment": reply["experiment"]}])
            seen[placement] = reply["items"][0].partition("/")[0]
            if reply["enrolled"]:
                self.entered[reply["experiment"]].setdefault(person, reply["arm"])
            if person % 3 == 0:
                ids = {"user": f"account-{person}", "alias": f"cookie-{person}"}
        if zlib.crc32(f"{person} {self._orders}".encode()) % 2:
            self._service.send([{"type": "conversion", "user": ids["user"], "value": 10}], "app")
            self.revenue[person] += 10
        self._orders += 1
        return seen

    def visits(self, people):
        return {person: self.visit(person) for person in people}


@pytest.fixture
def service(tmp_path):
    with (
        start_redis(tmp_path / "redis") as redis,
        FakeRecommender(names_its_path) as fake,
        Service(tmp_path, redis.url, args=["--report-seconds", 3600]) as running,
    ):
        running.fake = fake
        yield running


def total(report, metric):
    return round(sum(a["n"] * a["mean"] for a in report["metrics"][metric]["arms"].values()))


def users_of(report):
    return {arm: summary["users"] for arm, summary in report["arms"].items()}


def test_an_unchanged_app_goes_through_a_whole_programme(service):
    def command(*words):
        return armwise(*words, env=service.env).stdout

    def launch(key, placements, *names):
        arms = [{"name": n, "url": f"{service.fake.url}/{n}/{{placement}}"} for n in names]
        fields = {"placements": placements, "control": names[0], "arms": arms}
        service.launch(definition(key, timeout_ms=20_000, **fields))

    app = App(service)
    for name in PLACEMENTS:
        default = {"name": "old", "url": f"{service.fake.url}/old/{{placement}}"}
        service.put(f"/v1/placements/{name}", {"default": default, "timeout_ms": 20_000})
    assert {one for seen in app.visits(range(20)).values() for one in seen.values()} == {"old"}

    launch("first", ["home", "product"], "old", "new")
    launch("cart-test", ["cart"], "old", "bundle")
    seen = app.visits(range(100))
    assert {(s["home"], s["product"]) for s in seen.values()} == {("old", "old"), ("new", "new")}

    command("experiment", "stop", "first", "--ship", "new")
    seen = app.visits(range(50, 150))
    assert {(s["home"], s["product"]) for s in seen.values()} == {("new", "new")}

    sides = [{"name": "held", "weight": 1}, {"name": "others", "weight": 2}]
    holdback = {"design": "holdback", "placements": ["home", "product"], "control": "held"}
    service.launch(definition("holdback", arms=sides, **holdback))
    launch("second", ["home"], "new", "newer")
    app.revenue.clear()
    app.visits(range(100, 250))
    held = set(app.entered["holdback"])
    command("experiment", "stop", "second", "--ship", "newer")
    seen = app.visits(range(200, 300))
    held |= set(app.entered["holdback"])
    assert all(s["home"] == ("new" if person in held else "newer") for person, s in seen.items())
    assert set(app.entered["second"]) == set(range(100, 250)) - held

    eventually(lambda: service.metric("armwise_outbox_bytes") == 0)
    reports = {key: report_of(service, key) for key in app.entered}
    assert {key: list(failed(report)) for key, report in reports.items()} == {
        key: [] for key in ("first", "cart-test", "second", "holdback")
    }
    for key, people, lists in (("first", 100, 200), ("cart-test", 300, 450), ("second", 0, 0)):
        assert users_of(reports[key]) == Counter(app.entered[key].values())
        assert len(app.entered[key]) == (people or 150 - len(held & set(range(250))))
        assert total(reports[key], "clicks") == (lists or len(app.entered[key]))
    report = reports["holdback"]
    assert users_of(report) == {"held": len(held), "others": 200 - len(held)}
    assert (total(report, "clicks"), total(report, "revenue")) == (500, app.revenue.total())
    for report in reports.values():
        assert report["checks"]["two_arms"]["count"] == 0
        assert report["checks"]["unmatched_clicks"]["count"] == 0

    logged = command("export", "--type", "impression").splitlines()
    lists = Counter((e["placement"], e["properties"]["page"]) for e in map(json.loads, logged))
    assert lists == {(name, name): 470 for name in PLACEMENTS}
    assert "Traceback" not in service.output()


def failed(report):
    return (name for name, check in report["checks"].items() if check["ok"] is False)


def test_the_pages_examples_work(service, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = clean_environment(**service.env | {"PATH": path})

    def local(text):
        for port in (9001, 9002):
            text = text.replace(f"http://127.0.0.1:{port}", service.fake.url)
        return text

    def run(script):
        command = ["sh", "-ec", local(script)]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    def first_items(placement):
        asked = ({"placement": placement, "user": number} for number in range(30))
        replies = [service.post("/v1/recommend", one).json() for one in asked]
        return {(reply["arm"], reply["items"][0]) for reply in replies if not reply["fallback"]}

    defaults, starting, shipping = code_blocks(PAGE, "sh")
    assert '"reason":"default"' in run(defaults)
    (tmp_path / "similar-items.toml").write_text(local(code_block(PAGE, "toml", "similar-items")))
    assert "1. the test similar-items\n  2. its default" in run(starting)
    assert first_items("cart") == {("popular", "recommend-0"), ("neighbours", "basket-0")}
    assert {"k": 5} in [seen.body["params"] for seen in service.fake.seen]
    assert "Everyone gets neighbours" in run(shipping)
    assert "reaches nobody until you unship similar-items" in run("armwise placement list")
    run("armwise experiment unship similar-items")
    assert first_items("home") == {("default", "recommend-0")}

    (tmp_path / "search.toml").write_text(local(code_block(PAGE, "toml", "gorse")))
    run("armwise placement apply search.toml")
    assert ("gorse", "api/recommend/7?n=10-0") in first_items("search")
    assert service.launch(tomllib.loads(code_block(PAGE, "toml", "holdback")))["state"] == "running"
