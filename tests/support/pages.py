"""Takes the examples out of a page under docs/."""

import re

from support.tasks import PROJECT


def examples(page, language):
    text = (PROJECT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
