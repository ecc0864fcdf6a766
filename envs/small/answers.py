"""Finds the answer in a final message."""

import re

from harness_space.parsing.reasoning import split_inline

_LABEL = r"answer[*_]*:[*_]*"
_OPENING_LABEL = re.compile(rf"^[ \t#*_`>-]*(?:final )?{_LABEL}", re.IGNORECASE | re.MULTILINE)
_ANY_LABEL = re.compile(rf"\b{_LABEL}", re.IGNORECASE)
_FENCE = re.compile(
    r"(?:^[ \t]*`{3,}[^`\n]*|```python[ \t]*)\n(.*?)(?:`{3,4}[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
_MARKUP = "*` \t\n"


def without_thoughts(message: str) -> str:
    return split_inline(message)[1].replace("\r\n", "\n")


def fenced_blocks(message: str) -> list[str]:
    return _FENCE.findall(message)


def stated_answer(message: str) -> str:
    """What follows the last `Answer:` label, or else the whole message; without Markdown."""
    text = without_thoughts(message)
    labels = list(_OPENING_LABEL.finditer(text)) or list(_ANY_LABEL.finditer(text))
    if not labels:
        return (fenced_blocks(text) or [text])[-1].strip(_MARKUP)
    rest = text[labels[-1].end() :]
    if fence := _FENCE.match(rest.lstrip()):
        return fence[1].strip()
    line = rest.partition("\n")[0].strip(_MARKUP)
    if line and line.count("[") <= line.count("]"):
        return line
    # It starts below its label, or is a list with a line for each value.
    return rest.strip(_MARKUP).partition("\n\n")[0].strip(_MARKUP)
