"""Samples with the decoder of `--local`, where TRL would call transformers' `generate`.

`generate` runs each prompt whole at every turn, and every row until the longest reply has ended.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

from harness_gym.policies.batching import Request
from harness_gym.policies.decoders import decoder_for
from harness_gym.policies.token_policy import Completion, GenerationRequest
from harness_space import UsageError

# TRL's settings that this sampler would ignore, unless they have one of these values.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "use_vllm": (False,),
    "top_k": (None, 0),
    "min_p": (None, 0),
    "repetition_penalty": (1,),
    "generation_kwargs": (None, {}),
}


class CachedSampler:
    """For one batch of episodes, since what it keeps is only true of the present weights."""

    def __init__(self, trainer: Any, cache_bytes: int, stop_ids: Sequence[int]) -> None:
        self._autocast, self._stop_ids = trainer.accelerator.autocast, list(stop_ids)
        self._temperature, self._top_p = trainer.args.temperature, trainer.args.top_p
        with self._autocast():
            self._decoder = decoder_for(
                trainer.accelerator.unwrap_model(trainer.model), cache_bytes
            )

    def __call__(self, asked: list[GenerationRequest]) -> list[Completion]:
        requests = [
            Request(*each, self._temperature, self._top_p, self._stop_ids) for each in asked
        ]
        waiting = deque(requests)
        with self._autocast(), self._decoder.working(was_idle=False):
            while not all(request.is_done for request in requests):
                self._decoder.advance(waiting)
        self._decoder.drop_requests()
        return [Completion(request.ids) for request in requests]


def check_cached_sampling(config: Any, is_sharded: bool) -> None:
    cure = "or set cache_gb=null, which leaves sampling to TRL"
    if is_sharded:
        raise UsageError(f"cache_gb needs the whole model on each GPU; use one process, {cure}")
    for name, values in _NEUTRAL.items():
        if getattr(config, name) not in values:
            raise UsageError(f"cache_gb cannot be used with the setting {name}; drop that, {cure}")
