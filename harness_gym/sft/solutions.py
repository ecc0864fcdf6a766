"""Plays a task's own solution under a harness, as a scripted demonstration."""

from typing import Any, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.envs.criteria import HasSolutions
from harness_gym.rollouts import EpisodeRecord, run_episode
from harness_gym.sft.demonstration import Turn
from harness_gym.sft.other_harnesses import Demonstrator, require_plain_calls
from harness_space import UsageError


def play_solution(env: gym.Env[Any, Any], task: str, harness: str, seed: int) -> EpisodeRecord:
    """One call a turn, and then the answer. A script answers the harness's cues."""
    core = cast(HarnessEnv, env.unwrapped)
    if not isinstance(core.family, HasSolutions):
        raise UsageError(f"the tasks of {core.family.source} come with no solutions to show")
    require_plain_calls(core.space.harness(harness))
    solution = core.family.solution(task)
    turns: list[Turn] = [
        {"cued": {}, "text": "", "calls": [(call.tool, dict(call.arguments))]}
        for call in solution.calls
    ]
    turns.append({"cued": {}, "text": solution.answer, "calls": []})
    policy = Demonstrator(core, {"turns": turns})
    return run_episode(env, policy, task=task, harness=harness, seed=seed)
