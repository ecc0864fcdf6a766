"""Six levers, set once for each task, around a frozen model (Paul, arXiv 2607.25415)."""

from harness_gym.controllers.levers.configuration import STATIC, Levers
from harness_gym.controllers.levers.controller import Decision, LeverController
from harness_gym.controllers.levers.env import LeversEnv
from harness_gym.controllers.levers.log import TrajectoryLog, read_log
from harness_gym.controllers.levers.replay import detect_drift, score_on_log
from harness_gym.controllers.levers.reward import Weights
from harness_gym.controllers.levers.static import compile_static

__all__ = [
    "STATIC",
    "Decision",
    "LeverController",
    "Levers",
    "LeversEnv",
    "TrajectoryLog",
    "Weights",
    "compile_static",
    "detect_drift",
    "read_log",
    "score_on_log",
]
