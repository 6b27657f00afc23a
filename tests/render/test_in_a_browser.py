import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from armwise.render.folder import write_folder
from armwise.render.html import report_body
from armwise.render.pages import STYLESHEET
from tests.render import courses
from tests.support.browser import PHONE_WIDTH, open_page, overflow

CUT_OFF_TABLES = """[...document.querySelectorAll('.scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 80))"""


@pytest.fixture(scope="module")
def folder(shipped, blind, crowded, tmp_path_factory):
    others = {"held": courses.held_back(20), "odd": courses.odd_orders()}
    reports = [shipped, blind, crowded, *(replace(r, experiment=k) for k, r in others.items())]
    return write_folder(reports, tmp_path_factory.mktemp("week")).parent


@pytest.mark.parametrize("name", ["index", "home-feed", "early", "crowded", "held", "odd"])
def test_a_page_loads_nothing_else_and_fits_any_width(browser, folder, name):
    page = open_page(browser, folder / f"{name}.html")
    assert (len(page.requested), page.problems) == (1, [])
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (1100, PHONE_WIDTH):
        page.set_viewport_size({"width": width, "height": 800})
        assert overflow(page) <= 0
        assert page.evaluate(CUT_OFF_TABLES) == []
    page.close()


def test_the_index_leads_to_a_report_that_is_legible_on_a_phone(browser, folder):
    page = open_page(browser, folder / "index.html", PHONE_WIDTH)
    page.get_by_role("link", name="home-feed").click()
    assert page.get_by_role("heading", name="Ship neighbours").bounding_box()["y"] < 300
    page.get_by_role("heading", name="The effect over time").click()
    assert page.locator("#over-time svg text").first.bounding_box()["height"] >= 11
    assert all(page.locator(".tag").all_text_contents())
    page.close()


def test_folded_parts_are_printed(browser, folder):
    page = open_page(browser, folder / "home-feed.html")
    hidden = "[...document.querySelectorAll('table, figure, p')].filter(e => !e.checkVisibility())"
    assert not page.locator("#checks table").is_visible()
    assert page.evaluate(f"{hidden}.length") > 10
    page.emulate_media(media="print")
    assert page.evaluate(f"{hidden}.length") == 0
    page.close()


def test_a_link_opens_a_folded_section_without_a_script(browser, folder):
    address = f"{(folder / 'home-feed.html').as_uri()}#method"
    page = open_page(browser, address, java_script_enabled=False)
    expect(page.locator("#method table")).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Method")).to_be_in_viewport()
    expect(page.locator("#checks table")).to_be_hidden()
    page.close()


def test_the_body_is_styled_under_a_strict_policy(browser, shipped, tmp_path):
    (tmp_path / "report.css").write_bytes(STYLESHEET.read_bytes())
    policy = "default-src 'none'; style-src file:"
    (tmp_path / "page.html").write_text(
        '<!doctype html><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<link rel="stylesheet" href="report.css">{report_body(shipped)}'
    )
    page = open_page(browser, tmp_path / "page.html")
    assert page.problems == []
    assert page.evaluate("getComputedStyle(document.querySelector('.curve')).stroke") != "none"
    page.close()
