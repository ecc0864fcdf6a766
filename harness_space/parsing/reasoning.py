"""A reply's reasoning, which comes in a `<think>` block or in a field beside the content."""

import re
from contextlib import suppress

from harness_space.calls import Message
from harness_space.parsing.call_blocks import DECODER

# Most servers and templates use the first. vLLM, Ollama and OpenRouter use the second.
REASONING_FIELDS = ("reasoning_content", "reasoning")
THINK = ("<think>", "</think>")
_OBJECT = re.compile(r'\{\s*"')
_MOST_OBJECTS_TRIED = 200


def reasoning_field(message: Message) -> str:
    """A server that fills in both fields puts the same text in each."""
    for name in REASONING_FIELDS:
        if isinstance(value := message.get(name), str) and value:
            return value
    return ""


def inline(reasoning: str) -> str:
    return f"<think>{reasoning}</think>" if reasoning else ""


def split_inline(content: str, tags: tuple[str, str] = THINK) -> tuple[str, str]:
    """The reasoning that `content` begins with, and the rest.

    It runs to the first closing tag, even with no opening one, which a prompt may have written. A
    tag inside a JSON object or a call's argument is then only text. A block that opens the reply
    and is never closed takes all of it.
    """
    opening, closing = tags
    before, closed, after = content.partition(closing)
    is_opened = before.lstrip().startswith(opening)
    if not is_opened and (not closed or opening in before or _is_quoted(content, len(before))):
        return "", content
    return before.strip().removeprefix(opening).strip(), after.lstrip()


def _is_quoted(content: str, place: int) -> bool:
    if content.rfind("<parameter=", 0, place) > content.rfind("</parameter>", 0, place):
        return True
    for start in list(_OBJECT.finditer(content, 0, place))[-_MOST_OBJECTS_TRIED:]:
        with suppress(ValueError, RecursionError):
            if DECODER.raw_decode(content, start.start())[1] > place:
                return True
    return False
