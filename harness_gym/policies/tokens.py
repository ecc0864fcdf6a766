"""Turns an episode's prompts into token ids, without ever tokenizing a sampled reply again."""

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from harness_gym.policies.chat_template import MARK, ChatTemplate, Tools
from harness_gym.policies.control_tokens import ControlTokens
from harness_gym.policies.messages import for_template
from harness_gym.policies.raw_reply import read_raw_reply
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.parsing.sampled import SampledText

_BRANCHES_KEPT = 16


class TokenTrail:
    """One conversation's tokens. Call `prompt_ids`, sample, and step with what `add_reply` gives.

    While a prompt is a recent one, then its reply, then new messages, its ids are that prompt's
    ids, then the sampled ids, then those of the new messages alone. Any other prompt, such as the
    one after a compaction, is tokenized whole. Text that spells a control token stays text.

    Args:
        tokenizer: The model's tokenizer, from transformers.
        chat_template: A template in place of the tokenizer's own.
        template_kwargs: Further values for the template.
        stop_ids: The tokens that end a reply.
        call_format: Names the form of the model's calls, which is otherwise found from its
            template.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        chat_template: str | os.PathLike[str] | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        stop_ids: Iterable[int] = (),
        call_format: str | os.PathLike[str] | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._template = ChatTemplate(tokenizer, chat_template, template_kwargs, call_format)
        self._control = ControlTokens(tokenizer)
        self._stop_ids = {*stop_ids, tokenizer.eos_token_id}
        self._messages: list[Message] = []
        self._tools: Tools = []
        self._ids: list[int] = []
        self._newest_text = ""
        self._reply: Message | None = None
        self._stop_text = ""
        self._branches: deque[tuple[list[Message], Message, Tools, list[int], str]] = deque(
            maxlen=_BRANCHES_KEPT
        )

    def check_tools(self) -> None:
        """Raises `UsageError` if the template ignores tools, or its calls cannot be read back."""
        self._template.check_calls()

    def prompt_ids(self, observation: Observation) -> list[int]:
        """Tokenizes the next prompt.

        Args:
            observation: The env's latest observation.

        Returns:
            The ids to sample from.
        """
        messages, tools = for_template(observation["messages"]), observation.get("tools") or []
        if tools:
            # A model whose calls nothing reads is refused before it is sampled.
            _ = self._template.call_format
        self._resume_branch(messages, tools)
        text = self._text_after_reply(messages, tools)
        if text is None:
            self._ids, text = [], self._render(messages, tools)
        self._ids += self._control.encode(text)
        self._messages, self._tools, self._reply, self._newest_text = messages, tools, None, text
        return list(self._ids)

    def add_reply(
        self, completion_ids: Sequence[int], finish_reason: str | None = None
    ) -> SampledText:
        """Keeps a sampled reply, and reads its calls.

        Args:
            completion_ids: The sampled ids, stop token included.
            finish_reason: The sampler's. A reply with no stop token counts as cut off, unless this
                gives another reason.

        Returns:
            The text to step with. It carries the calls and reasoning that were read from it, so
            pass it on unchanged.
        """
        ids = list(completion_ids)
        self._ids += ids
        if ids and ids[-1] in self._stop_ids:
            text, self._stop_text = self._decode(ids[:-1]), self._decode(ids[-1:])
        else:
            text, self._stop_text = self._template.split_end(self._decode(ids))
        call_format = self._template.call_format if self._tools else None
        reply = SampledText(text)
        reply.message, reply.call_error = read_raw_reply(
            text, self._newest_text, call_format, self._tools, self._next_call_number()
        )
        reply.cut_off = not self._stop_text and finish_reason in (None, "length")
        [self._reply] = for_template([reply.message])
        return reply

    def reply_ids(self, reply: Message) -> list[int]:
        """Tokenizes a reply that was not sampled, such as a demonstration's.

        Args:
            reply: An assistant message that answers the latest prompt.

        Returns:
            The ids that the model would sample to give it, stop token included.
        """
        [shown] = self._control.escaped(for_template([reply]))
        text = self._template.written(shown, self._control.escaped(self._tools))
        # GLM has no token that ends a turn: it stops at the one that opens the next.
        next_turn = "<|observation|>" if "tool_calls" in shown else "<|user|>"
        if not self._template.split_end(text)[1] and next_turn in self._control.spellings:
            text += next_turn
        return self._control.encode(text)

    def _next_call_number(self) -> int:
        ids = (call.get("id") for each in self._messages for call in each.get("tool_calls", ()))
        ours = (re.fullmatch(r"call([0-9]{5})", str(each)) for each in ids)
        return 1 + max((int(found[1]) for found in ours if found), default=0)

    def _resume_branch(self, messages: list[Message], tools: Tools) -> None:
        """Goes back to the latest conversation that the prompt extends, as after a sub-agent."""
        if self._reply:
            self._branches.append(
                (self._messages, self._reply, self._tools, self._ids, self._stop_text)
            )
        self._reply = None
        for at, branch in reversed(list(enumerate(self._branches))):
            before, reply, offered, *_ = branch
            if messages[: len(before) + 1] == [*before, reply] and tools == offered:
                self._messages, self._reply, self._tools, self._ids, self._stop_text = branch
                del self._branches[at]
                return

    def _text_after_reply(self, messages: list[Message], tools: Tools) -> str | None:
        at, reply = len(self._messages), self._reply
        if not reply:
            return None
        # Templates may rewrite earlier turns, so the text's length cannot locate the reply's end.
        marked = [*self._messages, _marked(reply)]
        parts = self._render(marked + messages[at + 1 :], tools).split(MARK)
        if len(parts) != 2:
            return None
        text = parts[1]
        if "tool_calls" in reply:
            ending = self._render(marked, tools, opens_reply=False).partition(MARK)[2]
            rest_of_call = self._template.split_end(ending.rstrip())[0].rstrip()
            if not text.startswith(rest_of_call):
                return None
            text = text.removeprefix(rest_of_call)
        before, stop, after = text.partition(self._stop_text) if self._stop_text else ("",) * 3
        return after if stop and not before.strip() else text

    def _render(self, messages: list[Message], tools: Tools, opens_reply: bool = True) -> str:
        escaped = self._control.escaped
        return self._template.render(escaped(messages), escaped(tools), opens_reply)

    def _decode(self, ids: list[int]) -> str:
        # Some tokenizers count <tool_call> as special, so special tokens have to stay.
        text: str = self._tokenizer.decode(
            ids, skip_special_tokens=False, clean_up_tokenization_spaces=False
        )
        return text


def _marked(reply: Message) -> Message:
    """A stand-in that ends in the mark. It keeps the calls, since results are shown by name."""
    if "tool_calls" not in reply:
        return {"role": "assistant", "content": MARK}
    *others, last = reply["tool_calls"]
    last = {**last, "function": {**last["function"], "arguments": {"text": MARK}}}
    return {"role": "assistant", "content": "", "tool_calls": [*others, last]}
