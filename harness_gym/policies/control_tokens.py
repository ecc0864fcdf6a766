"""Keeps text that spells a control token, such as `<|im_end|>`, from being tokenized as one.

A break is put inside each such spelling before the chat template is applied, and the two sides are
tokenized apart. Only what the template itself writes can then be a control token.
"""

import re
import secrets
from functools import lru_cache
from typing import Any

from harness_space.calls import Message

# Letters and digits pass through any filter of a template's, and no text can guess these.
_BREAK = f"x{secrets.token_hex(12)}"
# A model writes these in its content, and a system prompt may ask it to.
_REPLY_TAGS = frozenset({"<think>", "</think>", "<tool_call>", "</tool_call>"})
# A harness puts these around the results of calls that were written as text, as templates do.
_FRAMED = re.compile(r"(<tool_response>)(.*)(</tool_response>)(.*)", re.DOTALL)


class ControlTokens:
    """The special tokens, and the other added ones that are tags, such as `<tool_response>`."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = getattr(tokenizer, "added_tokens_decoder", {}).values()
        self.spellings = frozenset(
            each.content for each in added if each.special or each.content.startswith(("<", "["))
        )
        self._all, self._not_in_replies = map(
            _first_characters, (self.spellings, self.spellings - _REPLY_TAGS)
        )

    def escaped(self, messages: list[Message]) -> list[Message]:
        """It takes tools' schemas too."""
        shown: list[Message] = []
        for message in messages:
            role = message.get("role")
            pattern = self._not_in_replies if role in ("assistant", "system") else self._all
            is_after_reply = role == "user" and shown and shown[-1]["role"] == "assistant"
            shown.append(_broken(message, pattern))
            if is_after_reply and (framed := _FRAMED.fullmatch(message["content"])):
                opening, result, closing, cue = framed.groups()
                parts = (opening, _broken(result, pattern), closing, _broken(cue, pattern))
                shown[-1]["content"] = "".join(parts)
        return shown

    def encode(self, text: str) -> list[int]:
        first, *others = text.split(_BREAK)
        ids = self._ids(first)
        for piece in others:
            # SentencePiece would add a space to a piece that begins a text.
            line, both = self._ids("\n"), self._ids(f"\n{piece}")
            ids += both[len(line) :] if both[: len(line)] == line else self._ids(piece)
        return ids

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))


@lru_cache(maxsize=16)
def _first_characters(spellings: frozenset[str]) -> re.Pattern[str]:
    """Matching one character first spares trying every spelling at every place."""
    firsts = "".join({re.escape(each[0]) for each in spellings})
    return re.compile(
        f"[{firsts}](?<=(?={'|'.join(map(re.escape, spellings))})(?s:.))" if spellings else "(?!)"
    )


def _broken(value: Any, pattern: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return pattern.sub(rf"\g<0>{_BREAK}", value)
    if isinstance(value, dict):
        return {_broken(key, pattern): _broken(item, pattern) for key, item in value.items()}
    return [_broken(item, pattern) for item in value] if isinstance(value, list) else value
