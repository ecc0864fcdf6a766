"""Finds the answer in a final message."""

import re

_LABEL = re.compile(r"^[ \t#*_-]*(?:final )?answer[*_]*:[*_]*", re.IGNORECASE | re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```[^`\n]*\n(.*?)(?:```[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)


def without_thoughts(message: str) -> str:
    return message.rpartition("</think>")[2].replace("\r\n", "\n")


def fenced_blocks(message: str) -> list[str]:
    return _FENCE.findall(message)


def stated_answer(message: str) -> str:
    """The paragraph after the last `Answer:` label, or else the whole message; without a fence."""
    *before, text = _LABEL.split(without_thoughts(message))
    if blocks := fenced_blocks(text.strip()):
        return blocks[-1].strip()
    return text.strip().partition("\n\n")[0] if before else text.strip()
