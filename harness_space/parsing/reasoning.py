"""A reply's reasoning, which comes in a `<think>` block or in a field beside the content."""

from harness_space.calls import Message

# Most servers and templates use the first. vLLM, Ollama and OpenRouter use the second.
REASONING_FIELDS = ("reasoning_content", "reasoning")


def reasoning_field(message: Message) -> str:
    """A server that fills in both fields puts the same text in each."""
    for name in REASONING_FIELDS:
        if isinstance(value := message.get(name), str) and value:
            return value
    return ""


def inline(reasoning: str) -> str:
    return f"<think>{reasoning}</think>" if reasoning else ""


def split_inline(content: str) -> tuple[str, str]:
    """The reasoning that `content` begins with, and the rest. A prompt may have opened it."""
    before, closing, after = content.partition("</think>")
    is_opened = before.lstrip().startswith("<think>")
    if not closing or (not is_opened and ("<think>" in before or "<tool_call>" in before)):
        return "", content
    return before.strip().removeprefix("<think>").strip(), after.lstrip()
