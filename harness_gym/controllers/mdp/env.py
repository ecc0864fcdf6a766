"""The Gymnasium env whose agent is the harness's controller."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from harness_gym.controllers.mdp.episode import MDPEpisode, Rules
from harness_gym.controllers.mdp.state import (
    ACTIONS,
    COST_BUDGET,
    FEATURES,
    MAX_STEPS,
    PASS_RATE,
    legal_mask,
)
from harness_gym.envs import Limits
from harness_gym.envs.core.arguments import (
    build_family,
    checked_render_mode,
    pinned_task,
    require_checked,
)
from harness_gym.envs.core.transcript import printable
from harness_gym.envs.criteria import CheckedFamily
from harness_gym.rollouts import Policy
from harness_space.errors import UsageError, whole_number

Features = NDArray[np.float32]
Info = dict[str, Any]


class HarnessMDPEnv(gym.Env[Features, Any]):
    """The agent picks the kind of each step, and the frozen model `policy` fills in its content.

    ## Action space
    `Discrete(7)`: observe, retrieve, call-tool, draft, check, revise, submit. The last three need a
    draft. An illegal action is replaced by the first legal one, which is observe.

    ## Observation space
    17 features: ten numbers on the episode so far, then a one-hot of the last action.

    ## Starting state
    A task drawn at random from all of `tasks`, unless `reset(options={"task": ...})` pins one.

    ## Rewards
    0 until the end, then the hidden verifier's score for the submitted draft.

    ## Episode end
    `terminated` means scored: a submit, chosen or forced by `max_steps` or `cost_budget`.
    `truncated` means unscored: the model or our side failed, and `info["error"]` says how.

    ## Info
    `task`, `source`, `action` (the one that ran), `action_mask`, `cost`, `end_reason` and `error`.

    ## Arguments
    See `docs/mdp.md`. Those not named in the signature go to the family.

    ## Version history
    v1: tools are offered through the model's own interface.
    v0: they are described in text, as with `native_tools=False`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        family: str | Callable[..., CheckedFamily],
        *,
        policy: Policy | None = None,
        tasks: str | os.PathLike[str] | None = None,
        max_steps: int = MAX_STEPS,
        cost_budget: float = COST_BUDGET,
        prices: tuple[float, float] = (1.0, 4.0),
        partial_credit: bool = False,
        native_tools: bool = True,
        sandbox: str = "auto",
        python: str | os.PathLike[str] | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        **family_options: Any,
    ) -> None:
        if not callable(policy):
            raise UsageError(
                "policy= must be the frozen model: a callable from a prompt to a reply"
            )
        self.render_mode = checked_render_mode(render_mode)
        self._policy, self.native_tools = policy, native_tools
        self._rules = Rules(
            max_steps=max_steps,
            cost_budget=cost_budget,
            prices=prices,
            partial_credit=partial_credit,
            native_tools=native_tools,
            limits=Limits.of(limits),
        )
        low = np.zeros(FEATURES, np.float32)
        low[PASS_RATE] = -1
        self.observation_space = gym.spaces.Box(low, np.ones_like(low))
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        built, self.task_ids = build_family(
            family, tasks, sandbox, python, self._rules.limits, family_options
        )
        self.family = require_checked(built)
        self._episode: MDPEpisode | None = None

    @property
    def episode(self) -> MDPEpisode:
        """The current episode, or the one that has just ended."""
        if self._episode is None:
            raise gym.error.ResetNeeded("there is no episode; call reset() first")
        return self._episode

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now, under the name that maskable learners look for."""
        return legal_mask(self.episode.state.draft is not None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, Info]:
        task = pinned_task(options, self.task_ids, self.family.source)
        seed = None if seed is None else whole_number("seed", seed, 0)
        super().reset(seed=seed)
        if task is None:
            task = self.task_ids[self.np_random.integers(len(self.task_ids))]
        episode_seed = int(self.np_random.integers(2**31)) if seed is None else seed
        self._drop_episode()
        self._episode = MDPEpisode(self.family, task, episode_seed, self._policy, self._rules)
        return self._episode.state.features(), self._info()

    def step(self, action: Any) -> tuple[Features, float, bool, bool, Info]:
        episode = self.episode
        if episode.end_reason:
            raise gym.error.ResetNeeded("the episode has ended; call reset() to start another")
        if (number := whole_number("the action", action, 0)) >= len(ACTIONS):
            raise UsageError(f"the action must be below {len(ACTIONS)}, not {number}")
        episode.step(ACTIONS[number])
        scored, failed = episode.score is not None, bool(episode.error)
        return episode.state.features(), episode.reward, scored, failed, self._info()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        episode = self.episode
        actions = ", ".join(move.action for move in episode.trace.moves)
        return printable(f"{episode.task}: {actions}\n{episode.state.draft or ''}\n")

    def close(self) -> None:
        try:
            self._drop_episode()
        finally:
            self.family.close()

    def _drop_episode(self) -> None:
        episode, self._episode = self._episode, None
        if episode is not None:
            episode.close()

    def _info(self) -> Info:
        episode = self.episode
        return {
            "task": episode.task,
            "source": self.family.source,
            "action": episode.state.last_action or "",
            "action_mask": self.action_masks(),
            "cost": episode.trace.cost,
            "end_reason": episode.end_reason,
            "error": episode.error,
        }
