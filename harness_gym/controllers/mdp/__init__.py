"""The Harness MDP: a small network picks the kind of each step, and a frozen model fills it in."""

from harness_gym.controllers.mdp.controller import MDPController
from harness_gym.controllers.mdp.env import HarnessMDPEnv
from harness_gym.controllers.mdp.pipeline import (
    collect_buffer,
    evaluate_controllers,
    train_controllers,
)
from harness_gym.controllers.mdp.rollout import play_episode
from harness_gym.controllers.mdp.state import ACTIONS, State

__all__ = [
    "ACTIONS",
    "HarnessMDPEnv",
    "MDPController",
    "State",
    "collect_buffer",
    "evaluate_controllers",
    "play_episode",
    "train_controllers",
]
