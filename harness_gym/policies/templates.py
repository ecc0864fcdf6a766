"""Finds chat templates, and catches those that leave the tools out."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness_space import UsageError
from harness_space.calls import Message

PROBE = "Reply with the word ready."
PROBE_TOOL_NAME = "report_readiness"
PROBE_TOOL = {
    "type": "function",
    "function": {
        "name": PROBE_TOOL_NAME,
        "description": "Say whether you are ready.",
        "parameters": {
            "type": "object",
            "properties": {"state": {"type": "string", "description": "One word."}},
            "required": ["state"],
        },
    },
}
_MAX_BYTES = 2**20


def load_template(given: str | os.PathLike[str]) -> str:
    """The text of `"chatml"` (ours, with tools), of a Jinja file, or `given` if it is Jinja."""
    if isinstance(given, str) and ("{{" in given or "{%" in given):
        return given
    path = Path(__file__).with_name("chatml.jinja") if given == "chatml" else Path(given)
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise UsageError(f"the chat template {path} is neither 'chatml' nor a file under 1 MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"the chat template {path} is not UTF-8 text") from None


def template_for(tokenizer: Any, given: str | os.PathLike[str]) -> str:
    """Refuses another model's template, under which a reply would never end."""
    text = load_template(given)
    marks = sorted(set(re.findall(r"<\|\w+\|>|<\w+_of_turn>", text)))
    # A text model may lack a template's marks for pictures. Others were taught their marks in plain
    # text, but end a turn with the tokenizer's own.
    if marks and "eos_token" not in text and tokenizer.get_vocab().keys().isdisjoint(marks):
        raise UsageError(
            f"the chat template is another model's: this one has no token for {', '.join(marks)}. "
            "Leave the template out to use the model's own (in a recipe, chat_template=null)."
        )
    return text


def require_tools(render: Callable[[list[Message], list[dict[str, Any]]], str]) -> None:
    """Raises `UsageError` unless `render(messages, tools)` shows the tools."""
    if PROBE_TOOL_NAME not in render([{"role": "user", "content": PROBE}], [PROBE_TOOL]):
        raise UsageError(
            "the model's chat template ignores `tools`, so the model would never see them. Pass "
            "--chat-template chatml (in Python, chat_template='chatml') if its turns begin with "
            "<|im_start|>, or else the path of a Jinja template that shows tools."
        )


def load_tokenizer(model: str, chat_template: str | None) -> Any:
    try:
        from transformers import AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(model, padding_side="left")
    except (ImportError, OSError, ValueError) as error:
        raise UsageError(f"the model {model!r} cannot be loaded: {error}") from None
    if chat_template:
        tokenizer.chat_template = template_for(tokenizer, chat_template)
    return tokenizer
