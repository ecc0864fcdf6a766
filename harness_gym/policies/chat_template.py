"""A tokenizer's chat template, and what probing it shows about the model."""

import json
import os
import re
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from harness_gym.policies.call_formats import CALL_FORMATS, HERMES, CallFormat
from harness_gym.policies.messages import for_template
from harness_gym.policies.raw_reply import read_raw_reply
from harness_gym.policies.response_templates import candidate_formats
from harness_gym.policies.role_order import bridged, in_words, needed_bridges
from harness_gym.policies.templates import PROBE, PROBE_TOOL, require_tools, template_for
from harness_space import UsageError
from harness_space.calls import Message
from harness_space.text import clip, shared_length

Tools = list[dict[str, Any]]

MARK = "reply-5e1f0c7b9a3d4862"
# Models also stop at these, which neither their tokenizer nor the end of an answer reveals.
_OTHER_ENDS = ("<|eom_id|>", "<|observation|>", "<|user|>", "<|call|>", "<|tool_response>")
_ASKED: list[Message] = [{"role": "user", "content": PROBE}]
_PROBE_VALUES = {
    "text": ("string", "  first: 'a' \"b\" \\n <c> & café\n\n\tsecond \n"),
    "digits": ("string", "12"),
    "count": ("integer", 3),
    "lines": ("array", [1, 2]),
    "is_new": ("boolean", True),
}
_PROBE_ARGUMENTS = {name: value for name, (_, value) in _PROBE_VALUES.items()}
_PROBE_TOOL = {
    "type": "function",
    "function": {
        "name": "write_note",
        "description": "Write a note.",
        "parameters": {
            "type": "object",
            "properties": {
                name: {"type": kind, "description": "A value."}
                for name, (kind, _) in _PROBE_VALUES.items()
            },
            "required": ["text"],
        },
    },
}
_PROBE_CALL = {
    "id": "call00001",
    "type": "function",
    "function": {"name": "write_note", "arguments": _PROBE_ARGUMENTS},
}
_CALLING: Message = {"role": "assistant", "content": "", "tool_calls": [_PROBE_CALL]}


class ChatTemplate:
    """Messages are in the form that `for_template` gives. Each probe runs once, when needed."""

    def __init__(
        self,
        tokenizer: Any,
        template: str | os.PathLike[str] | None,
        template_kwargs: Mapping[str, Any] | None,
        call_format: str | os.PathLike[str] | None,
    ) -> None:
        self._tokenizer, self._kwargs = tokenizer, dict(template_kwargs or {})
        self._named_format = None if call_format is None else os.fspath(call_format)
        if template is not None:
            self._kwargs["chat_template"] = template_for(tokenizer, template)
        elif not tokenizer.chat_template:
            raise UsageError(
                "the tokenizer has no chat template; pass --chat-template chatml (in Python, "
                "chat_template='chatml') or the path of a Jinja template"
            )

    def render(self, messages: list[Message], tools: Tools, opens_reply: bool = True) -> str:
        shown = [self._with_own_reasoning_key(each) for each in bridged(messages, self._bridges)]
        try:
            return self._apply(shown, tools, opens_reply)
        except TemplateError as error:
            raise UsageError(
                f"the chat template cannot show this prompt ({error}); pass --chat-template with "
                "one that takes tools, calls and their results"
            ) from None

    def written(self, reply: Message, tools: Tools) -> str:
        """What the model would sample to give `reply`, with its last token."""
        before, thoughtless = self.render(_ASKED, tools), {**reply, "reasoning_content": ""}
        for each in (reply, thoughtless):
            whole = self.render([*_ASKED, each], tools, opens_reply=False)
            if whole.startswith(before):
                return whole[len(before) :].rstrip()
        # The prompt opens the reply with marks that a finished turn does not have.
        shared = re.sub(r"<[^<>]*\Z", "", whole[: shared_length(before, whole)])
        return whole[len(shared) :].rstrip()

    @cached_property
    def ends(self) -> tuple[str, ...]:
        """The texts of the tokens at which a reply is over."""
        answered = [*_ASKED, {"role": "assistant", "content": MARK}]
        after = self._try(answered, [], opens_reply=False).partition(MARK)[2]
        own = (*after.split()[:1], getattr(self._tokenizer, "eos_token", None))
        return (*filter(None, own), *_OTHER_ENDS)

    def split_end(self, text: str) -> tuple[str, str]:
        end = next((end for end in self.ends if text.endswith(end)), "")
        return text.removesuffix(end), end

    @cached_property
    def call_format(self) -> CallFormat | None:
        """The first that reads the template's own call back exactly; None if it writes no calls.

        Raises `UsageError` if the template ignores tools, or writes calls that nothing reads.
        """
        require_tools(self.render)
        tools = [_PROBE_TOOL]
        result = {"role": "tool", "tool_call_id": _PROBE_CALL["id"], "content": MARK}
        shown = self._try([*_ASKED, _CALLING, result], tools)
        if "is_new" not in shown.rpartition(PROBE)[2] or MARK not in shown:
            return None
        prompt = self.render(_ASKED, tools)
        text, _ = self.split_end(self.written({**_CALLING, "reasoning_content": "Hm."}, tools))
        for candidate in candidate_formats(self._tokenizer, self._named_format):
            message, _ = read_raw_reply(text, prompt, candidate, tools)
            read = [call["function"] for call in message.get("tool_calls", ())]
            if [(f["name"], json.loads(f["arguments"])) for f in read] == [
                ("write_note", _PROBE_ARGUMENTS)
            ]:
                return candidate
        reader = (
            f"the call format {self._named_format} does not"
            if self._named_format
            else "no known call format can"
        )
        raise UsageError(
            f"{reader} read this model's calls back exactly, so its tools would not run. Its chat "
            f"template writes one as {clip(text, 300)!r}. Pass --call-format (in Python, "
            f"call_format=) with one of {', '.join(CALL_FORMATS)} or the JSON file of a "
            "transformers response template, or pass --chat-template with another template."
        )

    def check_calls(self) -> None:
        """Where a template writes no calls, only the form that an env reads by itself can run."""
        if self.call_format is not None or self._named_format == HERMES.name:
            return
        if self._named_format or "<tool_call>" not in self.render(_ASKED, [PROBE_TOOL]):
            raise UsageError(
                "the chat template shows neither a call nor its result, so the model's calls "
                "cannot be read back. Pass --chat-template with one that does, or "
                f"--call-format hermes if the model writes {HERMES.example}."
            )

    @cached_property
    def _bridges(self) -> tuple[str, ...]:
        def accepts(messages: list[Message]) -> bool:
            return bool(self._try(for_template(messages), [PROBE_TOOL]))

        if bridges := needed_bridges(accepts, tools=True):
            warnings.warn(f"The chat template {in_words(bridges)}.", stacklevel=2)
        return bridges

    @cached_property
    def _reasoning_key(self) -> str:
        for key in ("reasoning_content", "reasoning", "thinking"):
            if MARK in self._try([*_ASKED, {**_CALLING, key: MARK}], [_PROBE_TOOL], False):
                return key
        return "reasoning_content"

    @cached_property
    def _takes_text_beside_reasoning_and_call(self) -> bool:
        reply = {**_CALLING, "content": "Now.", self._reasoning_key: "Hm."}
        return bool(self._try([*_ASKED, reply], [_PROBE_TOOL], False))

    def _with_own_reasoning_key(self, message: Message) -> Message:
        if "reasoning_content" not in message:
            return message
        message = dict(message)
        if reasoning := message.pop("reasoning_content"):
            if "tool_calls" in message and not self._takes_text_beside_reasoning_and_call:
                reasoning, message["content"] = f"{reasoning}\n{message['content']}".strip(), ""
            message[self._reasoning_key] = reasoning
        return message

    def _try(self, messages: list[Message], tools: Tools, opens_reply: bool = True) -> str:
        """Empty if the template refuses. Jinja lets Python's own errors through."""
        try:
            return self._apply(messages, tools, opens_reply)
        except (TemplateError, TypeError):
            return ""

    def _apply(self, messages: list[Message], tools: Tools, opens_reply: bool) -> str:
        text: str = self._tokenizer.apply_chat_template(
            messages,
            tools=tools or None,
            tokenize=False,
            add_generation_prompt=opens_reply,
            **self._kwargs,
        )
        return text
