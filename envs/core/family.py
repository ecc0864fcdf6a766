"""The protocol between the env and a task family. `docs/families.md` has a worked example."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from harness_gym.envs.core.limits import Limits
from harness_space import Briefing, ToolCall, ToolResult
from harness_space.steps import Step


@dataclass(frozen=True)
class Runtime:
    """The env's arguments about running code. A family that runs none can ignore them."""

    sandbox: str = "auto"
    python: str | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, slots=True)
class Ending:
    """How an episode ended. `final_message` is empty unless the policy gave an answer."""

    reason: str
    final_message: str
    steps: Sequence[Step]


@dataclass(frozen=True, slots=True)
class Score:
    """`value` is the task's score. `detail` says why, where a checker failed, for instance.

    `reward` is what `step` returns, if training should see something other than the score;
    `terms` are the named parts of that.
    """

    value: float
    detail: str = ""
    reward: float | None = None
    terms: dict[str, float] = field(default_factory=dict)


class World(Protocol):
    """One episode of one task. It never learns which harness is in use.

    Whatever the policy does must come back as a `ToolResult` or a `Score`. An exception means that
    our side failed, and leaves the episode unscored.

    These methods are optional:

    - `save_note(name, text) -> str` stores a harness's side file outside what is graded, and says
      in a phrase where the policy finds it. A world without it is given a tool that reads notes.
    - `info() -> dict` gives the values for its family's `info_defaults`.
    - `views() -> dict` gives named values for a prompt that is rebuilt every turn.
    - `panel() -> str` gives text to show after the task and after every acting turn, where the
      prompt is not rebuilt.
    - `malformed(log: CallLog) -> ToolResult | None` hears of each call that the harness refused.
      Of its result, only `done` and `free` are used.
    - `evidence() -> dict` gives JSON data for the episode's record, after the world is closed.
    - `user_reply(message) -> str | None` answers, as the user, what would be the final message.
      With None, it is the final message.
    - `current_tools() -> Sequence[ToolSpec]` gives the tools to show, and is asked after each turn.

    With `exact_tools = True`, the tool that reads notes is added only where a harness saves any,
    and a harness that renames a tool or an argument with no description describes it by its name.
    """

    @property
    def briefing(self) -> Briefing:
        """The task's statement, its tools and its rules."""

    def call(self, call: ToolCall) -> ToolResult:
        """Runs one call, whose arguments fit its tool's schema, and gives its result."""

    def score(self, ending: Ending) -> Score:
        """Grades the episode, given how it ended."""

    def close(self) -> None:
        """Frees whatever the episode holds."""


class Family(Protocol):
    """Lists tasks and opens worlds. The env builds it as `Family(tasks, runtime, **options)`.

    An optional `info_defaults` dict adds keys to every `info`. An optional
    `task_content(task_id) -> bytes` lets a schedule's hash tell apart sets with the same ids.
    """

    @property
    def source(self) -> str:
        """The task set's name, for records and reports."""

    @property
    def task_ids(self) -> Sequence[str]:
        """An id for each task."""

    def open(self, task_id: str, seed: int) -> World:
        """Starts an episode. The same task and seed must give the same one."""

    def close(self) -> None:
        """Frees whatever the episodes share."""
