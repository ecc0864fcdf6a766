"""ALFWorld: household tasks in text (Shridhar et al., 2021), on an engine of our own."""

from harness_gym.envs.alfworld.alfred_env import AlfredTWEnv, get_environment
from harness_gym.envs.alfworld.expert import Expert, expert_plan
from harness_gym.envs.alfworld.family import ALFWorld
from harness_gym.envs.alfworld.goals import TASK_TYPES
from harness_gym.envs.alfworld.text_env import TextEnv

__all__ = [
    "TASK_TYPES",
    "ALFWorld",
    "AlfredTWEnv",
    "Expert",
    "TextEnv",
    "expert_plan",
    "get_environment",
]
