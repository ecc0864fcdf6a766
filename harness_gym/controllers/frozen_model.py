"""Asks a frozen model, and counts what that costs."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from harness_gym.envs.core.cancellation import outside_env
from harness_gym.envs.core.limits import Limits
from harness_gym.rollouts import ContextOverflow, Policy, Sampled, StepRecord
from harness_gym.rollouts.usage import reported_tokens, tokens_by_length
from harness_space import UsageError
from harness_space.calls import Message
from harness_space.dialogue import Observation
from harness_space.parsing.call_blocks import Request
from harness_space.parsing.reply import read_reply
from harness_space.parsing.sampled import annotated, with_notes


class ModelFailure(Exception):
    """The model gave no reply, so the episode must be left unscored."""


@dataclass(frozen=True)
class ModelReply:
    """`text` is what `message` says outside reasoning and calls; `requests` are its calls."""

    message: Message
    text: str
    requests: list[Request]
    sampling: dict[str, Any]
    cut_off: bool = False
    call_error: str = ""

    def as_action(self) -> Any:
        return with_notes(self.message, self.cut_off, self.call_error)

    def as_step(self, phase: str, prompt: list[Message], segment: int = 0) -> StepRecord:
        step = StepRecord(phase, segment, 0, prompt, self.message, sampling=self.sampling)
        return replace(step, cut_off=self.cut_off, call_error=self.call_error)


class FrozenModel:
    """A policy that keeps count. Make one for each episode.

    A reply without usage, as a cache gives, is charged by its length and never counts as free.
    `UsageError` and `ContextOverflow` pass through; any other error becomes `ModelFailure`.
    """

    def __init__(self, policy: Policy, clock: Callable[[], float] = time.perf_counter) -> None:
        self._policy, self._clock = policy, clock
        self.calls = self.prompt_tokens = self.completion_tokens = 0
        self.seconds = 0.0
        self.tokens_estimated = self.cache_hit = False

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def ask(
        self, prompt: str | Iterable[Message], tools: Iterable[dict[str, Any]] = ()
    ) -> ModelReply:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        sampled = self({"messages": [dict(each) for each in messages], "tools": list(tools)})
        sampling = sampled.sampling
        reply = read_reply(annotated(sampled.action, sampling), Limits().action_bytes)
        return ModelReply(
            reply.message, reply.text, reply.requests, sampling, reply.cut_off, reply.call_error
        )

    def __call__(self, observation: Observation) -> Sampled:
        # Measured first, since the policy is free to change what it is given.
        by_length = tokens_by_length(observation["messages"], observation.get("tools"))
        started = self._clock()
        try:
            with outside_env():
                given = self._policy(observation)
        except (UsageError, ContextOverflow):
            raise
        except Exception as error:
            raise ModelFailure(f"{type(error).__name__}: {error}") from error
        self.seconds += self._clock() - started
        sampled = given if isinstance(given, Sampled) else Sampled(given)
        sampling = dict(sampled.sampling)
        prompt, completion = (reported_tokens(sampling, side) for side in ("prompt", "completion"))
        if not prompt or not completion:
            message = read_reply(sampled.action, Limits().action_bytes).message
            prompt = prompt or by_length
            completion = completion or tokens_by_length([message])
            sampling["tokens_estimated"] = self.tokens_estimated = True
        sampling["usage"] = {"prompt_tokens": prompt, "completion_tokens": completion}
        self.cache_hit |= bool(sampling.get("cache_hit"))
        self.calls += 1
        self.prompt_tokens += prompt
        self.completion_tokens += completion
        return Sampled(sampled.action, sampling)
