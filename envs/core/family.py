"""What the env asks of a task family. `docs/families.md` has a worked example."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType, MethodType
from typing import Any

from harness_gym.envs.core.limits import Limits
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec
from harness_space.steps import CallLog, Step
from harness_space.world import DialogueWorld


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
    `terms` are the named parts of that. `traceback` is set only if the 0 stands for an exception.
    """

    value: float
    detail: str = ""
    reward: float | None = None
    terms: dict[str, float] = field(default_factory=dict)
    traceback: str = ""


class World(DialogueWorld):
    """One episode of one task. It never learns which harness is in use.

    A world needs `briefing`, `call` and `score`. An exception from `call` is shown to the policy,
    and one from `score` gives 0. Only an outage leaves the episode unscored.

    Attributes:
        briefing: The task's statement, its tools and its rules.
        exact_tools: If true, the tool that reads notes is added only where a harness saves any, and
            a harness that renames a tool or an argument with no description describes it by name.
        unscored_on: Exceptions that count as outages, as connection errors do.
    """

    briefing: Briefing
    exact_tools = False
    unscored_on: tuple[type[Exception], ...] = ()

    def score(self, ending: Ending) -> Score:
        """Grades the episode, given how it ended."""
        raise NotImplementedError

    def close(self) -> None:
        """Frees whatever the episode holds."""

    def info(self) -> Mapping[str, Any]:
        """The values for its family's `info_defaults`."""
        return {}

    def evidence(self) -> dict[str, Any]:
        """JSON data for the episode's record, asked after the world is closed."""
        return {}

    @property
    def keeps_notes(self) -> bool:
        """Whether it has a `save_note` of its own."""
        return self.save_note != MethodType(World.save_note, self)

    @property
    def unwrapped(self) -> Any:
        """The family's own world, under any wrappers."""
        return self


class WorldWrapper(World):
    """Passes everything on to `world`. A subclass overrides what it changes."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.exact_tools, self.unscored_on = world.exact_tools, world.unscored_on
        self.briefing = replace(world.briefing, tools=self.offered(world.briefing.tools))

    def offered(self, tools: Sequence[ToolSpec]) -> tuple[ToolSpec, ...]:
        """What it shows in place of the inner world's tools."""
        return tuple(tools)

    def call(self, call: ToolCall) -> ToolResult:
        return self.world.call(call)

    def score(self, ending: Ending) -> Score:
        return self.world.score(ending)

    def close(self) -> None:
        self.world.close()

    def save_note(self, name: str, text: str) -> str:
        return self.world.save_note(name, text)

    def user_reply(self, message: str) -> str | None:
        return self.world.user_reply(message)

    def current_tools(self) -> Sequence[ToolSpec] | None:
        tools = self.world.current_tools()
        return None if tools is None else self.offered(tools)

    def info(self) -> Mapping[str, Any]:
        return self.world.info()

    def views(self) -> dict[str, Any]:
        return self.world.views()

    def panel(self) -> str:
        return self.world.panel()

    def malformed(self, log: CallLog) -> ToolResult | None:
        return self.world.malformed(log)

    def evidence(self) -> dict[str, Any]:
        return self.world.evidence()

    @property
    def has_user(self) -> bool:
        return self.world.has_user

    @property
    def keeps_notes(self) -> bool:
        return self.world.keeps_notes

    @property
    def unwrapped(self) -> Any:
        return self.world.unwrapped


class Family:
    """Lists tasks and opens worlds. The env builds it as `Family(tasks, runtime, **options)`.

    Attributes:
        source: The task set's name, for records and reports.
        task_ids: An id for each task.
        left_out: The tasks that are not played by default, each with the reason.
        info_defaults: Keys to add to every `info`.
        has_agent: Its worlds are `AgentWorld`s, in which an agent runs a loop of its own.
    """

    source: str
    task_ids: Sequence[str]
    left_out: Mapping[str, str] = MappingProxyType({})
    info_defaults: Mapping[str, Any] = MappingProxyType({})
    has_agent = False

    def open(self, task_id: str, seed: int) -> World:
        """Starts an episode. The same task and seed must give the same one."""
        raise NotImplementedError

    def task_content(self, task_id: str) -> bytes | None:
        """What lets a schedule's hash tell apart task sets with the same ids."""
        return None

    def close(self) -> None:
        """Frees whatever the episodes share."""

    @property
    def unwrapped(self) -> Any:
        """The family that was written, under any wrapper or adapter."""
        return self
