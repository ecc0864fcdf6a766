"""Makes a policy of a sampler that deals in token ids: a local model's, or a trainer's."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from harness_gym.policies.reply_options import before_stop, call_opening, for_sampling
from harness_gym.policies.tokens import TokenTrail
from harness_gym.rollouts import ContextOverflow, Sampled
from harness_space.dialogue import Observation


class GenerationRequest(NamedTuple):
    prompt_ids: list[int]
    max_tokens: int


class Completion(NamedTuple):
    ids: Sequence[int]
    logprobs: Sequence[float | None] | None = None


Complete = Callable[[GenerationRequest], Completion]


@dataclass(frozen=True)
class TokenFormat:
    """How prompts become tokens. `window` bounds a prompt and its reply, `reply` the reply.

    `lock` is held while the tokenizer is in use.
    """

    tokenizer: Any
    window: int
    reply: int
    template_kwargs: Mapping[str, Any] = field(default_factory=dict)
    stop_ids: Sequence[int] = ()
    call_format: str | None = None
    chat_template: str | None = None
    lock: AbstractContextManager[Any] = field(default_factory=nullcontext)

    def trail(self) -> TokenTrail:
        with self.lock:
            return TokenTrail(
                self.tokenizer,
                chat_template=self.chat_template,
                template_kwargs=self.template_kwargs,
                stop_ids=self.stop_ids,
                call_format=self.call_format,
            )

    def policy(self, complete: Complete) -> Callable[[Observation], Sampled]:
        """For one episode at a time."""
        return partial(self.act, self.trail(), complete)

    def act(self, trail: TokenTrail, complete: Complete, observation: Observation) -> Sampled:
        """A prompt is never cut: one that is too long ends the episode."""
        observation = for_sampling(observation)
        with self.lock:
            prompt_ids = trail.prompt_ids(observation)
            # The opening is not sampled, so it counts as prompt and is never trained on.
            opening = call_opening(trail, observation)
        prompt_ids += opening
        most = min(self.reply, self.window - len(prompt_ids))
        if most < 1:
            raise ContextOverflow(f"{len(prompt_ids)} tokens fill {self.window}")
        completion = complete(GenerationRequest(prompt_ids, most))
        ids = list(completion.ids[:most])
        if not ids:
            raise RuntimeError("the sampler gave no tokens")
        with self.lock:
            if stopped := before_stop(self.tokenizer, ids, observation.get("stop", ())):
                ids, shown = stopped
                text = trail.add_reply(opening + shown, "stop")
            else:
                text = trail.add_reply(opening + ids, "stop" if len(ids) < most else None)
        if observation.get("parallel_tool_calls") is False and text.message:
            del text.message.get("tool_calls", [])[1:]
        sampling: dict[str, Any] = {
            "usage": {"prompt_tokens": len(prompt_ids), "completion_tokens": len(ids)},
            "finish_reason": "length" if text.cut_off else "stop",
            "prompt_ids": prompt_ids,
            "completion_ids": ids,
        }
        if completion.logprobs is not None:
            given = completion.logprobs[: len(ids)]
            sampling["logprobs"] = [math.nan if value is None else value for value in given]
        return Sampled(text, sampling)
