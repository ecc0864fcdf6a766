"""The Gymnasium env in which the agent sets a harness's levers."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from harness_gym.controllers.frozen_model import FrozenModel
from harness_gym.controllers.levers.configuration import LEVELS, Levers
from harness_gym.controllers.levers.control_levers import SteeredPolicy
from harness_gym.controllers.levers.memory import Example, Memory, checked_examples, describe_work
from harness_gym.controllers.levers.prompt_levers import PLAIN, Stage, plain_space
from harness_gym.controllers.levers.reward import TERMS, Weights
from harness_gym.envs import HarnessEnv
from harness_gym.envs.core.arguments import (
    build_family,
    checked_render_mode,
    pinned_task,
    require_checked,
)
from harness_gym.envs.core.limits import Limits
from harness_gym.envs.core.transcript import format_messages
from harness_gym.envs.criteria import CheckedFamily
from harness_gym.rollouts import EpisodeRecord, Policy, run_episode
from harness_space.errors import UsageError, whole_number

Features = NDArray[np.float32]
Info = dict[str, Any]

DOMAINS = ("crm", "humaneval", "hotpotqa", "dbbench", "tau-retail")
LEVERS_ENV = "HarnessLevers-CRM-v0"


class LeversEnv(gym.Env[Features, Any]):
    """One step is one whole task, played by the frozen `policy` under the chosen levers.

    ## Action space
    `MultiDiscrete([3] * 6)`. A configuration's name or index is taken too.

    ## Observation space
    The task's features, each from 0 to 1.

    ## Starting state
    The env walks the training tasks in an order that the seed sets. `options={"task": ...}` pins
    any task. Its `memory` of training episodes outlasts a reset.

    ## Rewards
    The weighted sum of the six `info["terms"]`. One is latency, so a reward repeats exactly only
    with a `clock` of your own or a weight of 0.

    ## Episode end
    `terminated` means scored. `truncated` means unscored, and `info["error"]` says why.

    ## Arguments
    See `docs/levers.md`. Those not named in the signature go to the family.

    ## Version history
    v0: the first.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(
        self,
        family: str | Callable[..., CheckedFamily],
        *,
        policy: Policy | None = None,
        tasks: str | os.PathLike[str] | None = None,
        weights: Weights | Mapping[str, float] | None = None,
        demonstrations: Sequence[Example] = (),
        clock: Callable[[], float] = time.perf_counter,
        sandbox: str = "auto",
        python: str | os.PathLike[str] | None = None,
        limits: Limits | Mapping[str, Any] | None = None,
        render_mode: str | None = None,
        **family_options: Any,
    ) -> None:
        if policy is not None and not callable(policy):
            raise UsageError(f"the policy must be a function of an observation, not {policy!r}")
        if not callable(clock):
            raise UsageError(f"the clock must be a function that gives seconds, not {clock!r}")
        self.render_mode = checked_render_mode(render_mode)
        self.policy, self._clock = policy, clock
        self.weights = Weights.of(weights)
        self.demonstrations, self.memory = checked_examples(demonstrations), Memory()
        built, self.task_ids = build_family(
            family, tasks, sandbox, python, Limits.of(limits), family_options
        )
        self.family = require_checked(built)
        self.domain = self.family.profile(self.task_ids[0]).domain
        self._stage = Stage(self.family)
        self._chat = HarnessEnv(
            lambda *_: self._stage, space=plain_space(), harnesses=[PLAIN], k=1, limits=limits
        )
        self.training = [t for t in self.task_ids if self.family.profile(t).split == "train"]
        self._walked = self.training or self.task_ids
        self.action_space = gym.spaces.MultiDiscrete(list(LEVELS))
        self.observation_space = gym.spaces.Box(
            0, 1, (feature_count(self.family.subtypes),), np.float32
        )
        self.record: EpisodeRecord | None = None
        self._queue: list[str] = []
        self._next: tuple[str, int] | None = None

    def features(self, task: str) -> tuple[float, ...]:
        of = self.family.profile(task)
        subtypes = self.family.subtypes
        return task_features(of.domain, subtypes, of.subtype, of.prompt_words, of.resources)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, Info]:
        task = pinned_task(options, self.task_ids, self.family.source)
        if seed is not None:
            seed, self._queue = whole_number("seed", seed, 0), []
        super().reset(seed=seed)
        if task is None:
            if not self._queue:
                order = self.np_random.permutation(len(self._walked))
                self._queue = [self._walked[index] for index in order]
            task = self._queue.pop()
        self._next = task, int(self.np_random.integers(2**31)) if seed is None else seed
        self.record = None
        return np.array(self.features(task), np.float32), self._info(task)

    def step(self, action: Any) -> tuple[Features, float, bool, bool, Info]:
        if self._next is None:
            raise gym.error.ResetNeeded("an episode is one step; call reset() to start another")
        if self.policy is None:
            raise UsageError("give the frozen model to gym.make, as policy=")
        levers = Levers.of(action)
        (task, seed), self._next = self._next, None
        self.record = record = self.play(self.policy, task, levers, seed)
        self.memory.add(record)
        is_scored = record.reward is not None
        observation = np.array(self.features(task), np.float32)
        return observation, record.reward or 0.0, is_scored, not is_scored, self._info(task)

    def play(self, policy: Policy, task: str, levers: Levers, seed: int) -> EpisodeRecord:
        """One episode, which reads `memory` but does not add to it."""
        fixed = [each for each in self.demonstrations if each.task != task]

        def examples(request: str) -> list[Example]:
            recalled = self.memory.recall(levers.memory_policy, task, request)
            return list(dict.fromkeys([*fixed, *recalled]))

        self._stage.levers, self._stage.examples = levers, examples
        model = FrozenModel(policy, self._clock)
        steered = SteeredPolicy(model, levers)
        played = run_episode(self._chat, steered, task=task, harness=PLAIN, seed=seed)
        profile, world = self.family.profile(task), self._stage.world
        record = replace(
            played,
            env=self.spec.id if self.spec else "",
            harness=levers.name,
            turns=steered.turns,
            steps=steered.steps(played.steps),
            evidence={
                "domain": profile.domain,
                "split": profile.split,
                "features": list(self.features(task)),
                "weights": dict(self.weights),
                "tokens_estimated": model.tokens_estimated,
                "cache_hit": model.cache_hit,
            },
        )
        if record.score is None or world is None:
            return record
        if steered.is_out_of_steps:
            record.end_reason = "max_turns"
        record.terms = {
            "success": record.score,
            "verifier_score": played.terms.get("verifier_score", record.score),
            "compliance": float(not world.conduct.violations),
            "unsupported_claims": float(world.conduct.unsupported_claim),
            "tokens": float(model.tokens),
            "latency_ms": 1000 * model.seconds,
        }
        record.reward = self.weights.reward(record.terms)
        if steered.is_unreadable and not record.terms["verifier_score"]:
            # Where tokens cost more than compliance pays, a plain 0 would beat an honest failure.
            record.reward, record.end_reason = min(record.reward, 0.0), "parse_failure"
        record.evidence |= {
            "violations": list(world.conduct.violations),
            "request": self._stage.request,
            "work": describe_work(played.steps, world.answer),
        }
        return record

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self.record is None or not self.record.steps:
            return "Nothing has been played yet.\n"
        *_, prompt = self.record.prompts()
        return (
            f"{self.record.harness}\n\n{format_messages([*prompt, self.record.steps[-1].reply])}\n"
        )

    def close(self) -> None:
        self._chat.close()

    def _info(self, task: str) -> Info:
        record = self.record
        return {
            "task": task,
            "source": self.family.source,
            "harness": record.harness if record else "",
            "end_reason": record.end_reason if record else "",
            "error": record.error if record else "",
            "terms": dict.fromkeys(TERMS, 0.0) | (record.terms if record else {}),
        }


def levers_env(env: gym.Env[Any, Any]) -> LeversEnv:
    core: object = env.unwrapped
    if not isinstance(core, LeversEnv):
        raise UsageError(f"this needs a levers env, such as {LEVERS_ENV}")
    return core


def task_features(
    domain: str, subtypes: Sequence[str], subtype: str, words: int, resources: int
) -> tuple[float, ...]:
    """What a controller sees of a task. Nothing here comes from its answer."""
    return (
        1.0,
        *(float(domain == each) for each in DOMAINS),
        *(float(subtype == each) for each in subtypes),
        min(words / 200, 1.0),
        min(resources / 10, 1.0),
    )


def feature_count(subtypes: Sequence[str]) -> int:
    return len(task_features("", subtypes, "", 0, 0))


def subtype_part(features: Sequence[float]) -> tuple[float, ...]:
    return tuple(features[1 + len(DOMAINS) : -2])
