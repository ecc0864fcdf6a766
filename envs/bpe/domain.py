"""What the scratchpad has to know about a family."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

from harness_gym.envs.bpe.belief import Belief
from harness_space import ToolCall, ToolResult


class Domain(Protocol):
    """One episode's rules, built from the task's text. They get only what the policy is shown.

    `start` is the first observation, where the task's text holds one. `finds` pairs a thing with
    where it was; those of won episodes become search priorities. `ends_with_answer` says that
    only the policy can tell when its work is done.
    """

    top_k: ClassVar[int]
    ends_with_answer: ClassVar[bool]
    objective: str
    start: str
    task_type: str
    belief: Belief
    finds: list[tuple[str, str]]

    def __init__(self, task: str) -> None: ...

    def action(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """A call as text that begins with its verb."""

    def is_rejected(self, result: ToolResult) -> bool:
        """Whether the world refused the action, which the reward counts as invalid."""

    def only_reads_side_file(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether a call does nothing but show a file that a harness saves, such as a summary."""

    def observe(self, call: ToolCall, result: ToolResult) -> None: ...


def call_text(tool: str, arguments: Mapping[str, Any]) -> str:
    """The same whatever the order of the arguments, which harnesses change."""
    return " ".join([tool, *(str(arguments[name]) for name in sorted(arguments))])
