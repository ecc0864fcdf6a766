"""Finds the examples in the docs."""

import re

from support.tasks import PROJECT


def examples(page, language="python"):
    text = (PROJECT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
