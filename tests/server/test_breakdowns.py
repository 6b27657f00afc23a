"""Breakdowns and users' rows from a running service: by command, over HTTP and in the console."""

import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

import armwise as library
from benchmarks.findings import DEFINITION, START, shop
from tests.support.browser import PHONE_WIDTH, browser, open_page, overflow
from tests.support.cli import armwise
from tests.support.service import Service, definition
from tests.web.helpers import detail

__all__ = ["browser"]

LOG = shop(0, 3000, lift=0.3, placements={"cart": -0.6})
REPORT = "/v1/experiments/feed/report"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("breakdowns")
    pq.write_table(LOG.tables[0], folder / "events.parquet")
    with Service(folder, workers=1) as service:
        armwise("import", folder / "events.parquet", env=service.env)
        service.launch(definition("shipping", plan={"blind": True}))
        service.launch(DEFINITION | {"start": START.isoformat()})
        service.report("feed", lambda report: report["findings"])
        yield service
        assert "Traceback" not in service.output()
        service.kill()


def test_every_way_to_ask_gives_the_same_breakdown(service):
    asked = {"by": ["position", "experiment:banner"], "metrics": ["ctr", "uptake"]}
    wanted = library.report(DEFINITION, LOG, "2026-06-01", **asked).breakdowns
    options = [
        "--by",
        "position",
        "--by",
        "experiment:banner",
        "--metric",
        "ctr",
        "--metric",
        "uptake",
    ]
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(
            lambda source: armwise("report", "feed", "--json", *options, *source, env=service.env),
            ([], ["--url", service.url]),
        )
    for output in outputs:
        found = json.loads(output.stdout)["breakdowns"]
        assert list(found) == asked["by"]
        for by, value in (("position", "2"), ("experiment:banner", "bold")):
            for name in asked["metrics"]:
                assert (
                    found[by][value][name]["effects"]["b"]["p"]
                    == wanted[by][value][name].effects["b"].p
                )


def test_a_question_with_no_answer_is_refused_with_the_reason(service):
    for query, said in (
        ("by=experiment:shipping", "shipping is blind"),
        ("metric=ctr", "give `by`"),
    ):
        reply = service.get(f"{REPORT}?{query}", key="read")
        assert said in detail(reply, 400)
    assert service.get("/v1/experiments/--data/report?by=week").status == 404


def test_users_are_exported_through_the_service(service, tmp_path):
    out = tmp_path / "users.parquet"
    armwise("export", "--users", "feed", "--url", service.url, "--out", out, env=service.env)
    rows = pq.read_table(out).to_pandas()
    assert "experiment:shipping" not in rows
    arms = service.report("feed")["metrics"]["revenue"]["arms"]
    assert rows.groupby("arm")["revenue"].mean().to_dict() == pytest.approx(
        {arm: value["mean"] for arm, value in arms.items()}
    )


def test_the_console_names_the_finding_and_has_a_selector(service, browser):
    page = open_page(browser, service.url, PHONE_WIDTH, base_url=service.url)
    page.fill("#key", service.keys["read"])
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.goto("/console/experiments/feed")
    assert "b loses on the placement cart" in page.inner_text("main")
    page.select_option("#by", "week")
    page.select_option("#metric", "revenue")
    with page.expect_navigation(timeout=90_000):
        page.click("form.breakdown button")
    assert "2026-03-02" in page.inner_text("#breakdowns")
    assert page.locator("#breakdowns svg").first.is_visible()
    assert page.input_value("#by") == "week"
    assert overflow(page) <= 0
    page.goto("/console/experiments/feed?by=" + "x" * 301 + "#breakdowns")
    assert page.get_by_role("alert").bounding_box()["y"] > 0
    assert page.locator("#breakdowns").count() == 0
    assert page.problems == []
    page.close()
