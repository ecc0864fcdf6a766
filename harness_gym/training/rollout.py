"""Plays a schedule's rows against a trainer's own sampler, which deals in token ids."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import gymnasium as gym

from harness_gym.envs import HarnessEnv
from harness_gym.policies import TokenTrail
from harness_gym.rollouts import ContextOverflow, EpisodeRecord, Job, Policy, Sampled, run_episode
from harness_gym.rollouts.giving_up import ScorerWatch
from harness_gym.rollouts.worker import WorkerPool, WorkerSetup
from harness_gym.schedule.schedule import Row
from harness_gym.training.hook import EnvSetup
from harness_space.dialogue import Observation

MakeEnv = Callable[[], gym.Env[Any, Any]]


class GenerationRequest(NamedTuple):
    prompt_ids: list[int]
    max_tokens: int


class Completion(NamedTuple):
    ids: Sequence[int]
    logprobs: Sequence[float | None] | None = None


Complete = Callable[[GenerationRequest], Completion]


@dataclass(frozen=True)
class TokenFormat:
    """How prompts become tokens. `window` bounds a prompt and its reply, `reply` the reply."""

    tokenizer: Any
    window: int
    reply: int
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    stop_ids: Sequence[int] = ()
    call_format: str | None = None

    def trail(self) -> TokenTrail:
        return TokenTrail(
            self.tokenizer,
            template_kwargs=self.template_kwargs,
            stop_ids=self.stop_ids,
            call_format=self.call_format,
        )

    def policy(self, complete: Complete) -> Policy:
        """For one episode. A prompt is never cut: one that is too long ends the episode."""
        trail, is_first = self.trail(), True

        def act(observation: Observation) -> Sampled:
            nonlocal is_first
            prompt_ids = trail.prompt_ids(observation)
            most = min(self.reply, self.window - len(prompt_ids))
            if most < 1:
                fill = f"{len(prompt_ids)} tokens fill {self.window}"
                if is_first:
                    # One long task should cost a run that task, and not its hours so far.
                    raise ValueError(f"its first prompt is over the token budget ({fill})")
                raise ContextOverflow(fill)
            is_first = False
            completion = complete(GenerationRequest(prompt_ids, most))
            ids = list(completion.ids[:most])
            if not ids:
                raise RuntimeError("the sampler gave no tokens")
            sampling: dict[str, Any] = {"prompt_ids": prompt_ids, "completion_ids": ids}
            if completion.logprobs is not None:
                given = completion.logprobs[:most]
                sampling["logprobs"] = [math.nan if value is None else value for value in given]
            return Sampled(trail.add_reply(ids, "stop" if len(ids) < most else None), sampling)

        return act


class RowWorkers:
    """Any number of threads may play at once. After `close`, envs open again as needed."""

    def __init__(self, make_env: MakeEnv) -> None:
        self._worker_setup = WorkerSetup(make_env, {}, cast(Policy, None), run_episode)
        self._workers = WorkerPool.of(self._worker_setup)
        self._scorer = ScorerWatch()

    def play(
        self, row: Row, setup: EnvSetup | None, tokens: TokenFormat, complete: Complete
    ) -> EpisodeRecord:
        def play_row(env: gym.Env[Any, Any], _: Policy, **pins: Any) -> EpisodeRecord:
            cast(HarnessEnv, env.unwrapped).check_row(row)
            if setup is not None:
                setup(env)
            return run_episode(env, tokens.policy(complete), **pins)

        record = self._workers.play(Job(row["task"], row["harness"], row["seed"]), play_row)
        self._scorer.note(record)
        return record

    def close(self) -> None:
        workers, self._workers = self._workers, WorkerPool.of(self._worker_setup)
        workers.close()
