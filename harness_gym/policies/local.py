"""A transformers model in this process."""

import os
import threading
from collections.abc import Mapping
from typing import Any

from harness_gym.policies.batching import Batcher, Request
from harness_gym.policies.token_policy import Completion, GenerationRequest, TokenFormat
from harness_gym.policies.tokens import TokenTrail
from harness_gym.rollouts import Sampled
from harness_space.dialogue import Observation
from harness_space.errors import UsageError, whole_number


class TransformersPolicy:
    """A model in this process, which samples the replies of all its threads in one batch.

    Args:
        model_or_name: A transformers model, its name on the hub, or its folder.
        tokenizer: Its tokenizer, if that is not found under the same name.
        max_new_tokens: The most tokens in one reply.
        temperature: The sampling temperature; 0 is greedy. The `logprobs` that are kept are those
            of the distribution that was sampled from.
        top_p: The share of probability to sample from.
        chat_template: `"chatml"`, a file or Jinja text, in place of the tokenizer's own.
        template_kwargs: Further values for the template.
        context_tokens: The context window; the model's own by default.
        call_format: As in `TokenTrail`.
        cache_bytes: Bounds the attention cache of the batch, and separately that of the prefixes
            kept for reuse. By default it is a fifth of a GPU's free memory, or on a CPU a tenth
            of all memory, up to 2 GiB. At 0, replies are sampled one at a time and nothing is
            reused.
    """

    def __init__(
        self,
        model_or_name: Any,
        tokenizer: Any = None,
        max_new_tokens: int = 1024,
        *,
        temperature: float = 1.0,
        top_p: float = 1.0,
        chat_template: str | os.PathLike[str] | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        context_tokens: int | None = None,
        call_format: str | os.PathLike[str] | None = None,
        cache_bytes: int | None = None,
    ) -> None:
        self.max_new_tokens = whole_number("max_new_tokens", max_new_tokens, 1)
        if not temperature >= 0 or not 0 < top_p <= 1:
            raise UsageError("temperature must be at least 0, and top_p above 0 and at most 1")
        self.temperature, self.top_p = float(temperature), float(top_p)
        self._cache_bytes = cache_bytes and whole_number("cache_bytes", cache_bytes, 0)
        self._batcher: Batcher | None = None
        self._batched_model: Any = None
        self.model, self.tokenizer = _load(model_or_name, tokenizer)
        window = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        self.context_tokens: int = context_tokens or window or self.tokenizer.model_max_length
        stops = self.model.generation_config.eos_token_id
        stops = [*(stops if isinstance(stops, list) else [stops]), self.tokenizer.eos_token_id]
        self._stop_ids = sorted({stop for stop in stops if stop is not None})
        self._chat_template = None if chat_template is None else os.fspath(chat_template)
        self._call_format = None if call_format is None else os.fspath(call_format)
        self._template_kwargs = dict(template_kwargs or {})
        self._lock, self._per_thread = threading.Lock(), threading.local()
        self._trail()

    @property
    def settings(self) -> dict[str, Any]:
        """What decides the replies, for the episode record."""
        return {
            "model": self.model.name_or_path,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "max_tokens": self.max_new_tokens,
            "context_tokens": self.context_tokens,
            "chat_template": self._chat_template,
            **({"call_format": self._call_format} if self._call_format else {}),
            **self._template_kwargs,
        }

    def check(self, tools: bool = True) -> None:
        """Raises `UsageError` if the chat template ignores `tools`, or its calls cannot be read."""
        if tools:
            self._trail().check_tools()

    def __call__(self, observation: Observation) -> Sampled:
        def complete(request: GenerationRequest) -> Completion:
            return Completion(*self._sample(*request))

        return self._format().act(self._trail(), complete, observation)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None, "_per_thread": None, "_batcher": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), _per_thread=threading.local())

    def _format(self) -> TokenFormat:
        return TokenFormat(
            self.tokenizer,
            self.context_tokens,
            self.max_new_tokens,
            self._template_kwargs,
            self._stop_ids,
            self._call_format,
            self._chat_template,
            self._lock,
        )

    def _trail(self) -> TokenTrail:
        """A thread plays one episode at a time, so each has a trail of its own."""
        if not hasattr(self._per_thread, "trail"):
            self._per_thread.trail = self._format().trail()
        trail: TokenTrail = self._per_thread.trail
        return trail

    def _sample(self, prompt_ids: list[int], most: int) -> tuple[list[int], list[float]]:
        from harness_gym.policies.decoders import decoder_for

        with self._lock:
            if self._batcher is None or self._batched_model is not self.model:
                self._batcher = Batcher(decoder_for(self.model, self._cache_bytes))
                self._batched_model = self.model
        request = Request(prompt_ids, most, self.temperature, self.top_p, self._stop_ids)
        self._batcher.complete(request)
        return request.ids, request.logprobs


def _load(model: Any, tokenizer: Any) -> tuple[Any, Any]:
    try:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        from harness_gym.policies.cpu_attention import has_fast_bfloat16, use_cpu_attention
    except ImportError:
        raise UsageError('a local model needs `pip install ".[transformers]"` in a clone') from None
    is_name = isinstance(model, str | os.PathLike)
    name = os.fspath(model) if is_name else model.name_or_path
    try:
        if tokenizer is None or isinstance(tokenizer, str | os.PathLike):
            tokenizer = AutoTokenizer.from_pretrained(tokenizer or name)
        if is_name:
            model = AutoModelForCausalLM.from_pretrained(name, dtype="auto")
            if torch.cuda.is_available():
                model = model.to("cuda")
            elif model.dtype != torch.bfloat16 or not has_fast_bfloat16():
                model = model.float()
            use_cpu_attention(model)
    except (OSError, ValueError) as error:
        raise UsageError(f"the model {name!r} cannot be loaded: {error}") from None
    return model, tokenizer
