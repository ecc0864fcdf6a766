"""ALFWorld with no harness: the game's text in, a command out."""

import os
import string
from typing import Any

import gymnasium as gym

from harness_gym.envs.alfworld.engines import Engine
from harness_gym.envs.alfworld.family import ALFWorld
from harness_gym.envs.alfworld.sources import TaskTypes
from harness_gym.envs.core.arguments import checked_render_mode, pinned_task
from harness_gym.envs.core.task_lists import Only, listed_tasks
from harness_space.errors import UsageError, whole_number

Info = dict[str, Any]


class _AnyText(gym.spaces.Text):
    """Holds every string, and samples short ones."""

    def __init__(self) -> None:
        super().__init__(40, charset=string.ascii_lowercase + string.digits + " ")

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class TextEnv(gym.Env[str, str]):
    """A win gives 1. A win and the turn limit are both `terminated`, as in the chat env.

    `reset` plays every game once, in an order that its seed sets, before it repeats any;
    `options={"task": ...}` pins one. Info has `task`, `source`, `turn`, `won` and
    `admissible_commands`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        tasks: str | os.PathLike[str] | None = None,
        *,
        task_types: TaskTypes = None,
        engine: str = "native",
        grammar: str | None = None,
        accept_both: bool = False,
        max_turns: int = 50,
        only: Only = None,
        render_mode: str | None = None,
    ) -> None:
        self.render_mode = checked_render_mode(render_mode)
        self.observation_space, self.action_space = _AnyText(), _AnyText()
        self._max_turns = whole_number("max_turns", max_turns, 1)
        self.family = ALFWorld(
            tasks, task_types=task_types, engine=engine, grammar=grammar, accept_both=accept_both
        )
        self._task_ids = listed_tasks(only, self.family.task_ids, self.family.source)
        self._unplayed: list[int] = []
        self._engine: Engine | None = None
        self._task, self._turn, self._has_ended = "", 0, False

    @property
    def task_ids(self) -> list[str]:
        return list(self._task_ids)

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise gym.error.ResetNeeded("there is no game; call reset() first")
        return self._engine

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, Info]:
        ids, task = self._task_ids, pinned_task(options, self._task_ids, self.family.source)
        super().reset(seed=None if seed is None else whole_number("seed", seed, 0))
        if seed is not None:
            self._unplayed = []
        if task is None:
            self._unplayed = self._unplayed or self.np_random.permutation(len(ids)).tolist()
            task = ids[self._unplayed.pop()]
        self.close()
        self._engine = self.family.start(task)
        self._task, self._turn, self._has_ended = task, 0, False
        return self._engine.feedback, self._info()

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        engine = self.engine
        if self._has_ended:
            raise gym.error.ResetNeeded("the game has ended; call reset() to start another")
        if not isinstance(action, str):
            raise UsageError(f"an action is a command, as a str, not {type(action).__name__}")
        feedback = engine.step(action)
        self._turn += 1
        self._has_ended = engine.won or self._turn >= self._max_turns
        return feedback, float(engine.won), self._has_ended, False, self._info()

    def render(self) -> Any:
        return None if self.render_mode is None else self.engine.feedback

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()

    def _info(self) -> Info:
        return {
            "task": self._task,
            "source": self.family.source,
            "turn": self._turn,
            "won": self.engine.won,
            "admissible_commands": self.engine.admissible_commands,
        }
