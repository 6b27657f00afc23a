"""docs/integration.md, word for word."""

import subprocess
import sys

import pytest

from tests.support.cli import clean_environment
from tests.support.docs import code_block
from tests.support.needs import program
from tests.support.recommenders import FakeRecommender, counts
from tests.support.reports import report_of
from tests.support.service import Service, definition, free_port

PAGE = "docs/integration.md"


@pytest.fixture
def service(tmp_path):
    with (
        FakeRecommender(counts("r")) as fake,
        Service(tmp_path, workers=1, worker=False) as running,
    ):
        running.arms = [{"name": name, "url": fake.url, "weight": 2} for name in "ab"]
        yield running


def run(command, code, env):
    env = clean_environment(**env, ARMWISE_TIMEOUT="20")
    return subprocess.run([*command, code], env=env, capture_output=True, text=True)


def examples():
    return {
        "python": ([sys.executable, "-c"], code_block(PAGE, "python", "python-user")),
        "node": (
            [program("node"), "--input-type=module", "-e"],
            code_block(PAGE, "js", "node-user"),
        ),
        "curl": (["bash", "-ec"], code_block(PAGE, "sh", "curl-user")),
    }


def total(report, metric):
    return sum(arm["n"] * (arm["mean"] or 0) for arm in report["metrics"][metric]["arms"].values())


def test_what_the_examples_send_shows_in_the_report(service):
    service.launch(
        definition("home-feed", placements=["home"], arms=service.arms, timeout_ms=20_000)
    )
    for command, code in examples().values():
        done = run(command, code, service.env)
        assert done.returncode == 0, done.stderr
        assert "r1" in done.stdout
    report = report_of(service, "home-feed")
    assert sum(arm["users"] for arm in report["arms"].values()) == 3
    assert (total(report, "clicks"), total(report, "revenue")) == pytest.approx((2, 19.9))


@pytest.mark.parametrize("language", ["python", "node"])
def test_with_armwise_down_the_app_shows_its_own_list_and_keeps_its_events(language):
    env = {"ARMWISE_URL": f"http://127.0.0.1:{free_port()}", "ARMWISE_APP_KEY": "any"}
    done = run(*examples()[language], env)
    assert "sku-1" in done.stdout
    assert done.returncode != 0


@pytest.mark.parametrize("dropped", ["", "cd", "bdc"])
def test_a_growthbook_sdk_gives_the_services_arms(service, dropped):
    arms = [*service.arms, {"name": "c", "weight": 5}, {"name": "d", "weight": 3}]
    service.launch(definition("home-feed", arms=arms, traffic=0.6))
    for arm in dropped:
        assert service.post("/v1/experiments/home-feed/drop", {"arm": arm}).status == 200
    done = run([sys.executable, "-c"], code_block(PAGE, "python", "growthbook"), service.env)
    assert done.returncode == 0, done.stderr
    report = report_of(service, "home-feed")
    local = dict(line.split() for line in done.stdout.splitlines())
    served = {user: service.assign("home-feed", user) for user in local}
    assert local == {user: reply["arm"] for user, reply in served.items()}
    enrolled = sum(reply["enrolled"] for reply in served.values())
    assert 0 < sum(arm["users"] for arm in report["arms"].values()) == enrolled < len(local)
