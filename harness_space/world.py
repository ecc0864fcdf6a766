"""The part of a world that a dialogue uses."""

from collections.abc import Sequence
from types import MethodType
from typing import Any

from harness_space.calls import ToolCall, ToolResult, ToolSpec
from harness_space.steps import CallLog


class DialogueWorld:
    """Runs calls. Its other hooks do nothing unless a subclass overrides them."""

    def call(self, call: ToolCall) -> ToolResult:
        """Runs one call, whose arguments fit its tool's schema, and gives its result."""
        raise NotImplementedError

    def save_note(self, name: str, text: str) -> str:
        """Stores a harness's side file outside what is graded, and says in a phrase where it is.

        A world that leaves this alone is given a tool that reads notes.
        """
        raise NotImplementedError

    def user_reply(self, message: str) -> str | None:
        """Answers, as the user, what would be the final message. With None, it is final."""
        return None

    def current_tools(self) -> Sequence[ToolSpec] | None:
        """The tools to show now, asked after each turn. None leaves them as they are."""
        return None

    def views(self) -> dict[str, Any]:
        """Named values for a prompt that is rebuilt every turn."""
        return {}

    def panel(self) -> str:
        """Text to show after the task and every acting turn, where the prompt is not rebuilt."""
        return ""

    def malformed(self, log: CallLog) -> ToolResult | None:
        """Hears of a call that the harness refused. Only its result's `done` and `free` count."""
        return None

    @property
    def has_user(self) -> bool:
        """Whether it has a `user_reply` of its own."""
        return self.user_reply != MethodType(DialogueWorld.user_reply, self)
