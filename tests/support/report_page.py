"""A report in a browser, as a reader handles it."""

from pathlib import Path

import pytest

from support.browser import chromium, firefox
from support.processes import eventually

TAB, ENTER, ESCAPE, RIGHT, DOWN = "\ue004", "\ue007", "\ue00c", "\ue014", "\ue015"
CONTROL = "\ue009"
FIRST_ROW = "#episode-table tbody a"
WINDOWS = [
    pytest.param((kind, width), id=f"{kind.__name__}-{width}px")
    for kind, width in [(chromium, 390), (chromium, 1280), (firefox, 1280)]
]
WIDE = pytest.mark.parametrize("window", WINDOWS[1:])
"""For a test in which the layout plays no part."""
TWICE = pytest.mark.parametrize("window", WINDOWS[::2])
"""Meets each browser once, and each width once."""


class Page:
    def __init__(self, browser, width):
        self.browser, self.width = browser, width
        self.run = browser.execute_script

    def open(self, report, address=""):
        """`report` is a page, or its folder."""
        path = Path(report) / "report.html" if Path(report).is_dir() else Path(report)
        self.browser.get("about:blank")
        self.browser.get(path.as_uri() + address)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def find_all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        """In one request, and of hidden elements too."""
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def click(self, selector):
        found = self.find(selector)
        # Selenium would scroll it to an edge, where a sticky bar or column may cover it.
        centre = "arguments[0].scrollIntoView({block: 'center', inline: 'center'})"
        self.run(centre, found)
        found.click()

    def press(self, *keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.browser, duration=0).send_keys(*keys).perform()

    def close_transcripts(self, by_key=False):
        self.press(ESCAPE) if by_key else self.click("#viewer-close")
        assert eventually(lambda: "left=" not in self.browser.current_url)

    def is_focused(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def is_in_view(self, selector):
        """Whether it is in the window, with nothing over it."""
        script = """const node = document.querySelector(arguments[0]);
          const { x, y } = node.getBoundingClientRect();
          return node.contains(document.elementFromPoint(x + 3, y + 3))"""
        return self.run(script, selector)

    @property
    def listed(self):
        assert eventually(lambda: "Searching" not in self.text("#episode-count"))
        return self.text("#episode-count")

    def search(self, words):
        # As a paste, since a key at a time takes the driver seconds.
        script = "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))"
        self.run(script, self.find("#episode-search"), words)
        return self.listed

    @property
    def pair(self):
        """What each open transcript is called: its run if any, its harness and its score."""
        assert eventually(lambda: "Loading…" not in self.transcripts)
        names = self.texts("#viewer[open] .pane:not([hidden]) option:checked")
        return [name.split(" · ") for name in names]

    @property
    def transcripts(self):
        return self.texts("#viewer[open] .pane:not([hidden]) .entries")
