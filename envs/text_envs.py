"""The family behind `register_text_env`: any env that takes text in `step`, as one tool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym

from harness_gym.envs.core.family import Ending, Family, Runtime, Score, World
from harness_gym.envs.functions.results import as_text
from harness_gym.envs.functions.tools import misfit
from harness_gym.envs.functions.world import as_score
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec, UsageError

ACT = ToolSpec(
    "act",
    "Send one move to the environment, and see what follows.",
    {"command": {"type": "string", "description": "The move, in the form that the task asks for."}},
)
_RULE = "The environment hears only your tool calls. Keep going until it ends the episode."


@dataclass(eq=False)
class TextGames(Family):
    """A task is a seed for `reset`. It holds no episode, so it is its own family."""

    source: str
    make: str | Callable[[], Any]
    seeds: dict[str, int]
    rules: tuple[str, ...]
    score: Callable[[list[float], Any], Any] | None
    unscored_on: tuple[type[Exception], ...]

    def __post_init__(self) -> None:
        self.task_ids = list(self.seeds)

    def __call__(self, tasks: object, runtime: Runtime) -> Self:
        if tasks not in (None, self.source):
            raise UsageError(f"{self.source} takes no tasks; give register_text_env its seeds")
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def open(self, task_id: str, seed: int) -> "TextWorld":
        """Each episode has a new env, so nothing carries over from the last."""
        make = self.make
        env = gym.make(make, disable_env_checker=True) if isinstance(make, str) else make()
        try:
            return TextWorld(env, self.seeds[task_id], self)
        except BaseException:
            _close(env)
            raise


class TextWorld(World):
    exact_tools = True

    def __init__(self, env: Any, seed: int, games: TextGames) -> None:
        if not all(callable(getattr(env, name, None)) for name in ("reset", "step")):
            raise UsageError(f"a text env needs reset and step, and {env!r:.80} lacks one")
        self._env, self._score, self.unscored_on = env, games.score, games.unscored_on
        self._rewards: list[float] = []
        self._info: Any
        first = env.reset() if misfit(env.reset, seed=seed) else env.reset(seed=seed)
        seen, self._info = first if isinstance(first, tuple) and len(first) == 2 else (first, {})
        if seen is None:
            raise UsageError("a text env's reset must give the first observation, and it gave None")
        self.briefing = Briefing(as_text(seen), (ACT,), (*games.rules, _RULE))

    def call(self, call: ToolCall) -> ToolResult:
        """Takes Gymnasium's five values, or the older Gym's four."""
        given = self._env.step(call.arguments["command"])
        if given is None:
            return ToolResult("The environment did not take that move.", 1)
        if not isinstance(given, tuple) or len(given) not in (4, 5):
            raise UsageError(
                "a text env's step must give (observation, reward, terminated, truncated, info) or "
                f"(observation, reward, done, info), not {given!r:.80}"
            )
        seen, reward, *endings, self._info = given
        self._rewards.append(as_score(reward, "a text env's reward must be").value)
        return ToolResult(as_text(seen), done=any(endings))

    def score(self, ending: Ending) -> Score:
        if self._score is None:
            return Score(sum(self._rewards))
        return as_score(self._score(self._rewards, self._info))

    def close(self) -> None:
        _close(self._env)


def _close(env: Any) -> None:
    if callable(close := getattr(env, "close", None)):
        close()
