"""The Gymnasium env, the task families and the sandbox. Imported as `harness_gym.envs`."""

from harness_gym.envs.core.failures import Outage
from harness_gym.envs.core.family import Ending, Family, Runtime, Score, World
from harness_gym.envs.core.harness_env import HarnessEnv
from harness_gym.envs.core.limits import Limits
from harness_space import Briefing, ToolCall, ToolResult, ToolSpec

__all__ = [
    "Briefing",
    "Ending",
    "Family",
    "HarnessEnv",
    "Limits",
    "Outage",
    "Runtime",
    "Score",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "World",
]
