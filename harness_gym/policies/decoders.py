"""Samples replies from a transformers model in batches."""

import inspect
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import DynamicCache, TopPLogitsWarper
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from harness_gym.policies.batching import Decoder, Request
from harness_gym.policies.key_values import Ids, PrefixCache, Rows, Tensor
from harness_gym.policies.packed_weights import PackedWeights
from harness_space.text import shared_length

_CPU_CACHE_BYTES = 2 * 2**30
_TOKENS_A_PASS = 8192
_GATHERING_SECONDS = 0.02
# cuDNN's attention builds a kernel for each new length, and every step has one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def decoder_for(model: Any, cache_bytes: int | None) -> Decoder:
    if cache_bytes is None:
        cache_bytes = _default_cache_bytes(model.device)
    config = model.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", ""))
    # Such a model cannot be told where a padded row starts, or scales by the batch's longest.
    if "position_ids" not in _parameters(model) or "dynamic" in rope or "longrope" in rope:
        return PaddedDecoder(model, 0)
    if (empty := _empty_key_values(model)) is not None:
        return ContinuousDecoder(model, empty, cache_bytes)
    at_most = 2 * config.num_hidden_layers * config.hidden_size * model.dtype.itemsize
    return PaddedDecoder(model, cache_bytes // at_most)


def _default_cache_bytes(device: Any) -> int:
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] // 5)
    return min(_CPU_CACHE_BYTES, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 10)


class ContinuousDecoder:
    """Requests join and leave between steps, and a prefix that was seen before is not run again.

    `cache_bytes` bounds each of the batch with its padding, the kept prefixes and packed weights.
    """

    def __init__(self, model: Any, empty: Tensor, cache_bytes: int) -> None:
        self._model, self._empty, self._cache_bytes = model, empty, cache_bytes
        self._max_tokens = cache_bytes // _token_bytes(empty)
        self._cache_name = _cache_name(model)
        self._last_only = {"logits_to_keep": 1} if "logits_to_keep" in _parameters(model) else {}
        self._prefixes = PrefixCache(empty, self._max_tokens)
        self._packed = PackedWeights(model, 0)
        self._fingerprint: Tensor = None
        self.drop_requests()

    @contextmanager
    def working(self, was_idle: bool) -> Iterator[None]:
        with _evaluating(self._model):
            if was_idle:
                self._forget_if_model_changed()
            yield

    def drop_requests(self) -> None:
        self._running: list[Request] = []
        self._rows = Rows(self._empty)

    def advance(self, waiting: deque[Request]) -> None:
        if joining := _take(waiting, self._running, self._max_tokens):
            # A prompt's last token is left to the step, which then gives its first reply token.
            prompts = [tuple(request.prompt_ids[:-1]) for request in joining]
            held = self._prefill(set(prompts))
            self._rows.add([(held[prompt], len(prompt)) for prompt in prompts])
            self._running += joining
        running = self._running
        newest = [[(request.ids or request.prompt_ids)[-1]] for request in running]
        _sample(self._forward(self._rows, newest), running)
        for number in reversed(range(len(running))):
            if (request := running[number]).is_done:
                ids = (*request.prompt_ids, *request.ids)[: self._rows.lengths[number]]
                self._prefixes.add(ids, self._rows.row(number))
                self._rows.remove(number)
                running[number] = running[-1]
                running.pop()

    def _prefill(self, prompts: set[Ids]) -> dict[Ids, Tensor]:
        """Runs what is new in each prompt. Prompts with about as much that is new share a pass."""
        # What one more pass costs, in tokens.
        slack = 16 if self._empty.device.type == "cpu" else 256
        held: dict[Ids, Tensor] = {}
        while left := sorted(prompts - held.keys()):
            new: dict[Ids, int] = {}
            for before, prompt in zip([(), *left], left, strict=False):
                known = self._prefixes.longest(prompt)
                # One that shares much with the prompt before it waits, and then finds that kept.
                if shared_length(before, prompt) <= known.shape[-2] + slack:
                    held[prompt], new[prompt] = known, len(prompt) - known.shape[-2]
            wave = sorted(filter(new.get, new), key=new.__getitem__)
            while wave:
                count = new[wave[-1]]
                group = [prompt for prompt in wave if new[prompt] >= count - slack]
                del wave[-len(group) :]
                self._run_ends(group, count, held)
        return held

    def _run_ends(self, prompts: list[Ids], count: int, held: dict[Ids, Tensor]) -> None:
        rows = Rows(self._empty)
        rows.add([(held[prompt], len(prompt) - count) for prompt in prompts], count)
        ends = [((0,) * count + prompt)[-count:] for prompt in prompts]
        chunk = max(_TOKENS_A_PASS // len(prompts), 1)
        for start in range(0, count, chunk):
            self._forward(rows, [end[start : start + chunk] for end in ends])
        for number, prompt in enumerate(prompts):
            held[prompt] = rows.row(number)
            self._prefixes.add(prompt, held[prompt])

    def _forward(self, rows: Rows, tokens: list[Any]) -> Tensor:
        cache, mask, positions = rows.extend(len(tokens[0]))
        with self._packed.in_use():
            return self._model(
                input_ids=torch.tensor(tokens, device=mask.device),
                attention_mask=mask,
                position_ids=positions,
                use_cache=True,
                **{self._cache_name: cache, **self._last_only},
            ).logits[:, -1]

    def _forget_if_model_changed(self) -> None:
        """Its owner may train it between episodes. No counter sees every way of doing that."""
        cache = DynamicCache()
        logits = _probe(self._model, cache)
        empty, fingerprint = _of_no_tokens(cache), logits.float().cpu()
        if self._fingerprint is None or not torch.equal(fingerprint, self._fingerprint):
            self._empty, self._fingerprint = empty, fingerprint
            self._prefixes = PrefixCache(empty, self._max_tokens)
            self._packed = PackedWeights(self._model, self._cache_bytes)
            self.drop_requests()


class PaddedDecoder:
    """For a model whose state is not plain keys and values: `generate`, on all that are waiting."""

    def __init__(self, model: Any, max_tokens: int) -> None:
        self._model, self._max_tokens = model, max_tokens

    @contextmanager
    def working(self, was_idle: bool) -> Iterator[None]:
        with _evaluating(self._model):
            yield

    def drop_requests(self) -> None:
        """It holds none between calls."""

    def advance(self, waiting: deque[Request]) -> None:
        # Nothing can join a batch later, so the episodes of the last one get a moment to return.
        time.sleep(_GATHERING_SECONDS)
        requests = _take(waiting, [], self._max_tokens)
        stop, width = requests[0].stop_ids[0], max(len(each.prompt_ids) for each in requests)
        padded = [[-1] * (width - len(each.prompt_ids)) + each.prompt_ids for each in requests]
        ids = torch.tensor(padded, device=self._model.device)

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            _sample(logits, requests)
            chosen = torch.zeros_like(logits)
            chosen[range(len(logits)), [stop if r.is_done else r.ids[-1] for r in requests]] = 1
            return chosen

        self._model.generate(
            input_ids=ids.where(ids >= 0, stop),
            attention_mask=(ids >= 0).long(),
            max_new_tokens=max(each.max_tokens for each in requests),
            eos_token_id=stop,
            pad_token_id=stop,
            logits_processor=[choose],
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            use_cache=True,
        )


def _take(waiting: deque[Request], running: list[Request], max_tokens: int) -> list[Request]:
    """The oldest requests that fit beside `running` at their longest. A batch always holds one."""
    batch = list(running)
    longest = max((len(each.prompt_ids) + each.max_tokens for each in batch), default=0)
    while waiting:
        longest = max(longest, len(waiting[0].prompt_ids) + waiting[0].max_tokens)
        if batch and longest * (len(batch) + 1) > max_tokens:
            break
        batch.append(waiting.popleft())
    return batch[len(running) :]


def _sample(logits: Tensor, requests: list[Request]) -> None:
    """Adds a token to each request. No top-k or penalty of the model's own can skew it unseen."""
    for temperature, top_p in {(each.temperature, each.top_p) for each in requests}:
        rows = [
            n for n, r in enumerate(requests) if (r.temperature, r.top_p) == (temperature, top_p)
        ]
        scores = logits[rows].float() / (temperature or 1)
        if temperature and top_p < 1:
            scores = TopPLogitsWarper(top_p)(None, scores)
        logprobs = scores.log_softmax(-1)
        tokens = _drawn(logprobs) if temperature else logprobs.argmax(-1, keepdim=True)
        chosen = zip(rows, tokens.tolist(), logprobs.gather(1, tokens).tolist(), strict=True)
        for row, (token,), (logprob,) in chosen:
            requests[row].add(token, logprob)


def _drawn(logprobs: Tensor) -> Tensor:
    """A token for each row. `multinomial` would draw a random number for every token there is."""
    totals = logprobs.exp().cumsum(-1, dtype=torch.float64)
    if not totals[:, -1].isfinite().all():
        raise RuntimeError("the model's logits are not finite")
    return torch.searchsorted(totals, torch.rand_like(totals[:, -1:]) * totals[:, -1:], right=True)


def _empty_key_values(model: Any) -> Tensor | None:
    """Those of no tokens, if every layer keeps just keys and values, all of one shape and place."""
    config = model.config.get_text_config()
    kinds = {type(layer) for layer in DynamicCache(config=model.config).layers}
    is_plain = kinds <= {DynamicLayer, DynamicSlidingWindowLayer}
    attentions = set(getattr(config, "layer_types", None) or ())
    is_plain &= attentions <= {"full_attention", "sliding_attention"}
    if not is_plain or getattr(model, "_is_stateful", False):
        return None
    cache = DynamicCache()
    with _evaluating(model):
        _probe(model, cache)
    parts = [part for layer in cache.layers for part in (layer.keys, layer.values)]
    forms = {None if part is None else (part.shape, part.device) for part in parts}
    if len(parts) != 2 * config.num_hidden_layers or len(forms) > 1:
        return None
    return _of_no_tokens(cache)


def _probe(model: Any, cache: Any) -> Tensor:
    ids = torch.arange(1, 4, device=model.device)[None]
    return model(input_ids=ids, use_cache=True, **{_cache_name(model): cache}).logits


def _of_no_tokens(cache: Any) -> Tensor:
    stacked = torch.stack([torch.cat([layer.keys, layer.values]) for layer in cache.layers])
    # Attention would cast them at every step.
    if torch.is_autocast_enabled(device := stacked.device.type):
        stacked = stacked.to(torch.get_autocast_dtype(device))
    return stacked[..., :0, :].clone()


def _token_bytes(empty: Tensor) -> int:
    layers, both, heads, _, size = empty.shape
    return int(layers * both * heads * size * empty.element_size())


def _parameters(model: Any) -> set[str]:
    """Those of the network's `forward`, under any wrapper of PEFT's or `torch.compile`'s."""
    network = model.get_base_model() if hasattr(model, "peft_type") else model
    return set(inspect.signature(getattr(network, "_orig_mod", network).forward).parameters)


def _cache_name(model: Any) -> str:
    """transformers renamed the argument during version 5."""
    return "cache" if "cache" in _parameters(model) else "past_key_values"


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    was_training = model.training
    if was_training:
        model.eval()
    try:
        with torch.no_grad(), sdpa_kernel(_ATTENTION):
            yield
    finally:
        if was_training:
            model.train()
