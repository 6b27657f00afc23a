"""examples/storefront, started as docs/browser.md says and shopped in by Chromium."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import pytest
import urllib3

from tests.browser.helpers import PAGE, aged, forged
from tests.support.browser import open_page
from tests.support.cli import clean_environment
from tests.support.docs import code_block
from tests.support.needs import ROOT
from tests.support.reports import report_of
from tests.support.service import Service, eventually, free_port

SHOP = ROOT / "examples" / "storefront"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
PERSON = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/150.0.0.0 Safari/537.36"
# The example's comments that begin so stand over its lines for Armwise, up to a blank line.
MARKED = re.compile(r"^ *# Armwise: .*\n((?:.+\n)+)", re.MULTILINE)


def without_armwise(path):
    """A file of the example without its lines for Armwise, and those lines."""
    text = path.read_text()
    if path.suffix == ".html":
        lines = re.findall(r"(?m)^.*armwise.*\n", text)
        return re.sub(r' data-armwise-\w+=".*?"|<script.*armwise.*', "", text), lines
    lines = "".join(MARKED.findall(text)).splitlines()
    text = MARKED.sub("", text)
    for statement, name in re.findall(r"(?m)^((?:from \S+ )?import (\w+)\n)", text):
        if len(re.findall(rf"\b{name}\b", text)) == 1:
            text, lines = text.replace(statement, ""), [*lines, statement]
    return text, lines


def test_the_shop_has_under_15_lines_for_armwise_and_works_without_them(tmp_path):
    copy, count = shutil.copytree(SHOP, tmp_path / "plain"), 0
    for path in [*copy.glob("*.py"), *copy.glob("templates/*")]:
        text, lines = without_armwise(path)
        assert not re.search("armwise|ARMWISE|/v1/", text)
        path.write_text(text)
        count += len(lines)
    assert count < 15
    assert f"It has {count} lines" in (ROOT / PAGE).read_text()
    shopping = """if True:
        from plain.shop import app
        visitor = app.test_client()
        assert all("Mug" in visitor.get(path).text for path in ("/", "/products/jug", "/cart"))
        visitor.post("/cart/jug")
        visitor.post("/sign-in", data={"name": "a"})
        assert "14.00" in visitor.post("/checkout").text
    """
    subprocess.run([sys.executable, "-c", shopping], cwd=tmp_path, check=True)


@contextmanager
def running(command, folder, url):
    env = clean_environment(PATH=PATH, PYTHONPATH=str(ROOT))
    process = subprocess.Popen(command, shell=True, cwd=folder, env=env, start_new_session=True)

    def answers():
        assert process.poll() is None
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", f"{url}/nothing", retries=False).status == 404

    try:
        eventually(answers)
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def shop(tmp_path):
    """The page's commands, on free ports. Gives the service and the shop's address."""
    ports = {"5000": str(free_port()), "9001": str(free_port())}

    def moved(text):
        return re.sub(r"\b(5000|9001|8400)\b", lambda port: ports.get(port[0], port[0]), text)

    serve = shlex.split(moved(code_block(PAGE, "sh", "flask").splitlines()[0]))
    env = {"ARMWISE_DATA": str(tmp_path / ".armwise"), "ARMWISE_APP_KEY": ""}
    service = Service(tmp_path, workers=1, worker=False, env=env, args=serve[2:])
    service.data, ports["8400"] = tmp_path / ".armwise", str(service.port)
    test = tmp_path / "examples" / "storefront" / "experiment.toml"
    test.parent.mkdir(parents=True)
    test.write_text(moved((SHOP / test.name).read_text()).replace("= 500", "= 1500"))
    with service, ExitStack() as stack:
        _, *commands = moved(code_block(PAGE, "sh", "flask")).splitlines()
        for command, port in zip(commands, ("9001", "5000"), strict=True):
            stack.enter_context(running(command, tmp_path, f"http://127.0.0.1:{ports[port]}"))
        script, env = code_block(PAGE, "sh", "apply"), clean_environment(**service.env, PATH=PATH)
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, check=True)
        yield service, f"http://127.0.0.1:{ports['5000']}"
        service.kill()  # an orderly stop takes seconds, and has tests of its own


def test_shoppers_give_a_report_with_just_what_they_saw_clicked_and_bought(shop, browser):
    service, url = shop

    def visit(path):
        return open_page(browser, url + path, user_agent=PERSON)

    def wait_for(impressions, clicks):
        def accepted(kind):
            return service.metric("armwise_events_accepted_total", type=kind)

        eventually(lambda: (accepted("impression"), accepted("click")) == (impressions, clicks))

    def status_of_a_click(page, token):
        page.evaluate("() => { onclick = event => event.preventDefault() }")
        page.locator("aside ul").evaluate("(e, token) => e.dataset.armwiseToken = token", token)
        with page.expect_response(lambda r: "item" in (r.request.post_data or "")) as reply:
            page.click("aside a")
        return reply.value.status

    # This one never scrolls to their list. A crawler gets a list, and enters no test.
    idler = visit("/products/tray")
    crawled = urllib3.request("GET", url, headers={"User-Agent": "Googlebot/2.1"})
    assert crawled.data.count(b"data-armwise-item") == 3

    # One sees the home page's list, and leaves by a click on it. The next page's stays unseen.
    buyer = visit("/")
    wait_for(impressions=1, clicks=0)
    buyer.click("aside a")
    price = float(buyer.inner_text("h1:has-text(', ')").split(", ")[1])
    wait_for(impressions=1, clicks=1)
    # They see the cart's list before and after they sign in, and pay.
    buyer.click("text=Add to cart")
    wait_for(impressions=2, clicks=1)
    buyer.fill("[name=name]", "buyer")
    buyer.click("text=Sign in")
    wait_for(impressions=3, clicks=1)
    buyer.click("text=Pay")
    buyer.wait_for_selector("text=Thank you")

    # Another goes straight for a link, sooner than a list counts as seen.
    hasty = visit("/products/kettle")
    hasty.click("aside a")
    wait_for(impressions=4, clicks=2)
    assert not any(page.problems for page in (idler, buyer, hasty))

    token = idler.get_attribute("aside ul", "data-armwise-token")
    assert status_of_a_click(idler, forged(token)) == 403
    assert status_of_a_click(idler, aged(service, token, timedelta(days=1))) == 410

    report = report_of(service, "storefront")

    def total(metric):
        return sum(a["n"] * (a["mean"] or 0) for a in report["metrics"][metric]["arms"].values())

    assert sum(arm["users"] for arm in report["arms"].values()) == 3
    assert (total("clicks"), total("revenue")) == pytest.approx((2, price))
    # The buyer saw nine items and the hasty one three. They may or may not share an arm.
    rates = sorted(arm["mean"] for arm in report["metrics"]["ctr"]["arms"].values() if arm["mean"])
    assert rates == pytest.approx([2 / 12] if len(rates) == 1 else [1 / 9, 1 / 3])
    assert report["checks"]["unmatched_clicks"]["count"] == 0
    assert report["checks"]["two_arms"]["count"] == 0
