import pytest

from support.browser import chromium, set_width
from support.report_page import Page


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(params=[390, 1280], ids="{}px".format)
def width(request):
    return request.param


@pytest.fixture
def page(browser, width, tmp_path):
    """Leaves a screenshot, and checks that nothing ran, failed or was wider than the window."""
    set_width(browser, width)
    yield (page := Page(browser))
    browser.save_screenshot(str(tmp_path / "last.png"))
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return window.hit") is None
    assert not page.find_all("#planted, img[onerror]")
    # Markup that was parsed and then stopped by the content policy would be logged here too.
    assert browser.get_log("browser") == []
