"""Plays episodes under named controllers, in the form that the collector asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium as gym
import numpy as np

from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.env import HarnessMDPEnv
from harness_gym.controllers.mdp.scripts import Exploring, ForcedCheck, base_script
from harness_gym.controllers.mdp.state import ACTIONS, SUBMIT, Chooser, known_action
from harness_gym.rollouts import EpisodeRecord
from harness_gym.rollouts.loop import Stepper

BASE, FORCED_CHECK, EXPLORING = "base", "forced-check", "exploring"
CONTROLLER = "controller"
"""The label that names a trained controller by its weights."""


def play_episode(
    env: gym.Env[Any, Any],
    controller: Chooser,
    *,
    task: str | None = None,
    harness: str = CONTROLLER,
    seed: int | None = None,
) -> EpisodeRecord:
    """Plays one episode of a `HarnessMDP` env under a controller.

    Args:
        env: The env.
        controller: A callable from a `State` and a NumPy generator to an action's name.
        task: The task's id; a random one by default.
        harness: The controller's name in the record.
        seed: The episode's seed.

    Returns:
        The record, whose steps are the model's replies.
    """
    core = cast(HarnessMDPEnv, env.unwrapped)
    env.reset(seed=seed, options={"task": task})
    episode = core.episode
    # A stream of its own, since the same seed may have drawn the task.
    generator = np.random.default_rng([episode.seed, 1])
    stepper = Stepper(env, episode)
    while stepper.goes_on:
        stepper.step(ACTIONS.index(known_action(controller(episode.state, generator))))
    reward, moves = stepper.finish(ACTIONS.index(SUBMIT)), episode.trace.moves
    record = EpisodeRecord.of(
        episode,
        env,
        harness,
        source=core.family.source,
        reward=reward,
        turns=len(moves),
        tools=episode.tools,
        steps=episode.model_steps,
    )
    if record.score is not None:
        actions = ", ".join(move.action for move in moves)
        record.detail = f"Actions: {actions}. {record.detail}".rstrip()
    return record


@dataclass(frozen=True)
class ControllerSet:
    """The controllers of one run. `base` is a user's own script, if there is one."""

    model: str
    base: Sequence[str] | None = None
    epsilon: float | None = None
    trained: Mapping[str, MDPController] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        """The collector stores these, and refuses to resume under others."""
        return {"model": self.model, "base": self.base, "epsilon": self.epsilon}


def play_job(
    env: gym.Env[Any, Any],
    controller_set: ControllerSet,
    *,
    task: str,
    harness: str,
    seed: int,
    labels: Mapping[str, Any],
) -> EpisodeRecord:
    profile = cast(HarnessMDPEnv, env.unwrapped).family.profile(task)
    controller = base_script(profile.domain, profile.is_code, controller_set.base)
    if harness == EXPLORING:
        controller = Exploring(controller, controller_set.epsilon or 0.0)
    elif harness == FORCED_CHECK:
        controller = ForcedCheck(controller)
    elif harness != BASE:
        controller = controller_set.trained[labels[CONTROLLER]]
    return play_episode(env, controller, task=task, harness=harness, seed=seed)
