from contextlib import ExitStack
from functools import cache

import pytest

from support.report_page import WINDOWS, Page


@pytest.fixture(scope="package")
def opened(tmp_path_factory):
    """Opens each browser once, when a test first asks for it."""
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(kind(tmp_path_factory.mktemp("profile"))))


@pytest.fixture(params=WINDOWS)
def window(request):
    return request.param


@pytest.fixture
def page(opened, window, tmp_path):
    """Leaves a screenshot, and checks that nothing ran, failed or was wider than the window."""
    browser, width = opened(window[0]), window[1]
    browser.set_width(width)
    yield (page := Page(browser.driver, width))
    page.browser.save_screenshot(str(tmp_path / "last.png"))
    assert page.run("return document.documentElement.scrollWidth") <= width
    assert page.run("return window.hit") is None
    assert not page.find_all("#planted, img[onerror]")
    # Markup that was parsed and then stopped by the content policy is in Chromium's log too.
    assert browser.errors() == []
