import pytest
from playwright.sync_api import sync_playwright

from tests.browser.helpers import NAMED_ORIGIN, set_home
from tests.support.needs import program
from tests.support.recommenders import FakeRecommender, counts
from tests.support.service import Service
from tests.web.conftest import key, logged, own_redis

__all__ = ["key", "logged", "own_redis"]


@pytest.fixture(scope="package")
def recommender():
    with FakeRecommender(counts("sku-")) as server:
        yield server


@pytest.fixture(scope="package")
def service(tmp_path_factory, own_redis, recommender):
    """One web worker on Redis, with the placement `home`. What it logs stays in the log."""
    args = ["--browser-origins", f"{NAMED_ORIGIN.upper()}:443/, capacitor://localhost"]
    args += ["--token-seconds", 3600]
    folder = tmp_path_factory.mktemp("service")
    with Service(folder, own_redis.url, workers=1, worker=False, args=args) as service:
        set_home(service, recommender)
        yield service
        assert "Traceback" not in service.output()
        service.kill()  # an orderly stop takes seconds, and has tests of its own


@pytest.fixture(scope="module")
def browser():
    """Chromium with its back/forward cache, which Playwright would turn off."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program("chromium"),
            args=["--disable-background-networking"],
            ignore_default_args=["--disable-back-forward-cache"],
        )
        yield chromium
        chromium.close()
