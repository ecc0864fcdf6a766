"""Turns an episode's prompts into token ids, without ever tokenizing a sampled reply again."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jinja2 import TemplateError

from harness_gym.policies.messages import for_template
from harness_gym.policies.templates import load_template, require_tools
from harness_space import UsageError
from harness_space.calls import Message
from harness_space.dialogue import Observation

_REPLY_MARK = "reply-5e1f0c7b9a3d4862"


class TokenTrail:
    """One conversation's tokens. Call `prompt_ids`, sample, and step with what `add_reply` gives.

    While a prompt is the last one, then its reply, then new messages, its ids are the last prompt's
    ids, then the sampled ids, then those of the new messages alone. Any other prompt, such as the
    one after a compaction, is tokenized whole. `stop_ids` are the tokens that end a reply.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        chat_template: str | os.PathLike[str] | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        stop_ids: Iterable[int] = (),
    ) -> None:
        self._tokenizer = tokenizer
        self._template_kwargs = dict(template_kwargs or {})
        if chat_template is not None:
            self._template_kwargs["chat_template"] = load_template(chat_template)
        elif not tokenizer.chat_template:
            raise UsageError(
                "the tokenizer has no chat template; pass --chat-template chatml (in Python, "
                "chat_template='chatml') or the path of a Jinja template"
            )
        self._stop_ids = {*stop_ids, tokenizer.eos_token_id}
        self._shows_tools = False
        self._messages: list[Message] = []
        self._tools: list[dict[str, Any]] = []
        self._ids: list[int] = []
        self._reply: Message | None = None
        self._stop_text = ""

    def check_tools(self) -> None:
        """Raises `UsageError` if the template ignores tools. `prompt_ids` calls it when needed."""
        if not self._shows_tools:
            require_tools(self._render)
            self._shows_tools = True

    def prompt_ids(self, observation: Observation) -> list[int]:
        messages, tools = for_template(observation["messages"]), observation.get("tools") or []
        if tools:
            self.check_tools()
        added = self._text_after_reply(messages, tools)
        if added is None:
            self._ids = self._encode(self._render(messages, tools))
        else:
            self._ids += self._encode(added)
        self._messages, self._tools, self._reply = messages, tools, None
        return list(self._ids)

    def add_reply(self, completion_ids: Sequence[int]) -> str:
        """Keeps the sampled ids, stop token included, and returns the text to step with."""
        ids = list(completion_ids)
        self._ids += ids
        self._stop_text = self._decode([ids.pop()]) if ids and ids[-1] in self._stop_ids else ""
        text = self._decode(ids)
        self._reply = {"role": "assistant", "content": text}
        return text

    def _text_after_reply(self, messages: list[Message], tools: list[dict[str, Any]]) -> str | None:
        at = len(self._messages)
        if tools != self._tools or messages[: at + 1] != [*self._messages, self._reply]:
            return None
        # Templates may rewrite earlier turns, so the text's length cannot locate the reply's end.
        marked = [*self._messages, {"role": "assistant", "content": _REPLY_MARK}]
        parts = self._render(marked + messages[at + 1 :], tools).split(_REPLY_MARK)
        if len(parts) != 2:
            return None
        before, stop, after = parts[1].partition(self._stop_text) if self._stop_text else ("",) * 3
        return after if stop and not before.strip() else parts[1]

    def _render(self, messages: list[Message], tools: list[dict[str, Any]]) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                messages,
                tools=tools or None,
                tokenize=False,
                add_generation_prompt=True,
                **self._template_kwargs,
            )
        except TemplateError as error:
            raise UsageError(
                f"the chat template cannot show this prompt ({error}); pass --chat-template with "
                "one that takes a system message, tools, and two user messages in a row"
            ) from None
        return text

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _decode(self, ids: list[int]) -> str:
        # Some tokenizers count <tool_call> as special, so special tokens have to stay.
        text: str = self._tokenizer.decode(
            ids, skip_special_tokens=False, clean_up_tokenization_spaces=False
        )
        return text
