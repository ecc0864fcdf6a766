"""Finds the examples in the docs."""

import re

from support.tasks import PROJECT


def blocks(page):
    """Each fenced block of a page, as (language, text)."""
    text = (PROJECT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def examples(page, language="python"):
    return [text for kind, text in blocks(page) if kind == language]


def examples_with(word, page):
    return [text for text in examples(page) if word in text]
