"""Reads a reply's raw text into the message that a server would have made of it."""

import json
import re
from collections.abc import Sequence
from typing import Any

from harness_gym.policies.call_formats import HERMES, CallFormat
from harness_space.calls import Message
from harness_space.parsing.reasoning import THINK, split_inline
from harness_space.parsing.text_calls import schemas_by_tool

_REASONING_TAGS = (THINK, ("[THINK]", "[/THINK]"), ("<|channel>thought", "<channel|>"))
_HARMONY_TURN = "<|start|>assistant"


def read_raw_reply(
    text: str,
    prompt: str,
    call_format: CallFormat | None,
    tools: Sequence[dict[str, Any]],
    first_call_number: int = 1,
) -> tuple[Message, str]:
    """The message, and why its calls could not be read. If one cannot be, none is taken."""
    reasoning, kept_inline, said = _split_reasoning(text, prompt)
    message: Message = {"role": "assistant", "content": kept_inline + said}
    if reasoning:
        message["reasoning_content"] = reasoning
    if call_format is None or not tools:
        return message, ""
    prose, requests = call_format.read(said, schemas_by_tool(tools))
    if problem := next((request.problem for request in requests if request.problem), ""):
        # An env reads this form by itself, and runs the calls that are whole.
        is_left_to_env = call_format is HERMES
        return message, "" if is_left_to_env else f"{problem}; write {call_format.example}"
    if requests:
        message["content"] = (kept_inline + prose).rstrip()
        message["tool_calls"] = [
            {
                # Mistral's templates want an id of nine letters and digits.
                "id": f"call{number:05d}",
                "type": "function",
                "function": {
                    "name": request.name,
                    "arguments": json.dumps(request.arguments, ensure_ascii=False),
                },
            }
            for number, request in enumerate(requests, first_call_number)
        ]
    return message, ""


def _split_reasoning(text: str, prompt: str) -> tuple[str, str, str]:
    """The reasoning for a field, the reasoning that stays in the content, and the rest."""
    if prompt.endswith(_HARMONY_TURN):
        return _split_channels(text)
    for tags in _REASONING_TAGS:
        if prompt.rstrip().endswith(tags[0]):
            reasoning, rest = split_inline(tags[0] + text.lstrip().removeprefix(tags[0]), tags)
            return reasoning, "", rest
        if text.lstrip().startswith(tags[0]):
            reasoning, rest = split_inline(text, tags)
            # Templates that know no reasoning would drop a field, and the others read this too.
            return ("", text.removesuffix(rest), rest) if tags == THINK else (reasoning, "", rest)
    return "", "", text


def _split_channels(text: str) -> tuple[str, str, str]:
    """A call is left as `to=NAME<|message|>ARGUMENTS`, wherever its header had the name."""
    reasoning: list[str] = []
    said: list[str] = []
    while "<|message|>" in text:
        header, _, text = text.partition("<|message|>")
        if recipient := re.search(r"to=[\w.-]+", header):
            said.append(f"{recipient[0]}<|message|>")
            break
        body, _, text = text.partition("<|end|>")
        (reasoning if "analysis" in header else said).append(body)
    # The template refuses a history that has its channels inside a message.
    thought, rest = (
        re.sub(r"<\|(?:channel|start)\|>\w*", "", each)
        for each in ("\n".join(reasoning), "\n".join(said) + text)
    )
    return thought, "", rest
