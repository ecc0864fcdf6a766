"""Gymnasium spaces for a chat prompt and for an assistant's reply."""

from typing import Any

from gymnasium import Space

_WORDS = ("list", "the", "files", "café", "done", "42", "\n", "{", "}", "<tool_call>", "<think>")
_ROLES = ("system", "user", "assistant", "tool")


class _ChatSpace(Space[Any]):
    @property
    def is_np_flattenable(self) -> bool:
        return False

    def _random_text(self) -> str:
        return " ".join(self.np_random.choice(_WORDS, size=self.np_random.integers(1, 12)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class PromptSpace(_ChatSpace):
    """`{"messages": [...], "tools": [...]}` in OpenAI's chat form."""

    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        return {"messages": [{"role": "user", "content": self._random_text()}], "tools": []}

    def contains(self, x: Any) -> bool:
        return (
            isinstance(x, dict)
            and x.keys() == {"messages", "tools"}
            and isinstance(x["messages"], list)
            and isinstance(x["tools"], list)
            and all(isinstance(m, dict) and m.get("role") in _ROLES for m in x["messages"])
            and all(isinstance(tool, dict) and "function" in tool for tool in x["tools"])
        )


class ReplySpace(_ChatSpace):
    """An assistant message, as a dict or the OpenAI SDK's object, or raw text."""

    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        return {"role": "assistant", "content": self._random_text()}

    def contains(self, x: Any) -> bool:
        if isinstance(x, dict):
            return x.get("role", "assistant") == "assistant" and bool(
                x.keys() & {"content", "tool_calls", "function_call", "message"}
            )
        message = getattr(x, "message", x)
        return isinstance(x, str) or getattr(message, "role", None) == "assistant"
