"""The ALFWorld family, and its world."""

import os
from functools import cache
from types import MappingProxyType
from typing import Any

from harness_gym.envs.alfworld.engines import Engine, EngineOptions
from harness_gym.envs.alfworld.sources import TaskTypes, open_source
from harness_gym.envs.alfworld.wording import Dialect
from harness_gym.envs.core.arguments import require_flag
from harness_gym.envs.core.family import Ending, Family, Runtime, Score, World
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec, UsageError

ACT = ToolSpec(
    "act",
    "Do one thing in the household, and see what happens.",
    {"command": {"type": "string", "description": "What to do, such as 'go to shelf 1'."}},
)


class ALFWorld(Family):
    """`tasks` is a folder of games, `alfworld:<split>` or `generated`. See `docs/tasks.md`."""

    info_defaults = MappingProxyType({"feedback": "", "admissible_commands": []})

    def __init__(
        self,
        tasks: str | os.PathLike[str] | None = None,
        runtime: Runtime | None = None,
        *,
        task_types: TaskTypes = None,
        engine: str = "native",
        grammar: str | None = None,
        accept_both: bool = False,
        show_admissible: bool = False,
    ) -> None:
        self._options = EngineOptions(engine, grammar, accept_both)
        self._show_admissible = require_flag("show_admissible", show_admissible)
        self.games = open_source(tasks, task_types)
        self.source, self.task_ids = self.games.name, self.games.ids

    def start(self, task_id: str) -> Engine:
        """The bare engine, at the start of a game."""
        return self._options.start(self.games.find(task_id))

    def task_content(self, task_id: str) -> bytes:
        """What tells this game from another with the same id, for a schedule's hash."""
        try:
            problem = self.games.find(task_id).document()["pddl_problem"]
        except UsageError:
            return b""
        return " ".join(problem.split()).encode("utf-8", "surrogatepass")

    def open(self, task_id: str, seed: int) -> "GameWorld":
        return GameWorld(self.start(task_id), self._show_admissible)


class GameWorld(World):
    def __init__(self, engine: Engine, show_admissible: bool) -> None:
        self.engine, self._show_admissible = engine, show_admissible
        self.briefing = Briefing(self._shown(), (ACT,), _rules(engine.dialect))

    def call(self, call: ToolCall) -> ToolResult:
        self.engine.step(call.arguments["command"])
        return ToolResult(self._shown(), done=self.engine.won)

    def score(self, ending: Ending) -> Score:
        return Score(float(self.engine.won))

    def info(self) -> dict[str, Any]:
        engine = self.engine
        return {"feedback": engine.feedback, "admissible_commands": engine.admissible_commands}

    def close(self) -> None:
        self.engine.close()

    def _shown(self) -> str:
        if not self._show_admissible or self.engine.won:
            return self.engine.feedback
        choices = ", ".join(self.engine.admissible_commands)
        return f"{self.engine.feedback}\n\nAdmissible now: {choices}"


@cache
def _rules(dialect: Dialect) -> tuple[str, ...]:
    return (
        "You are in a household text game, which ends by itself as soon as its task is done.",
        "The game understands exactly these forms, where X is an object and R a receptacle, each "
        f"with its number: go to R; open R; close R; take X from R; {dialect.put('X', 'R')}; "
        "clean X with R; heat X with R; cool X with R; slice X with X; use X; examine X; "
        "examine R; inventory; look.",
        "You can carry one object at a time, and must go to a receptacle before you use it.",
    )
