"""Attention on a CPU, where torch's own kernel makes no use of bfloat16 hardware."""

from typing import Any

import torch
from torch.nn.functional import pad
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "harness_gym_cpu"
_QUERIES_A_BLOCK = 256
# A backward pass keeps every block's weights, which grow with the square of the length.
_MOST_KEYS = 2048

_sdpa = AttentionInterface()["sdpa"]


def has_fast_bfloat16() -> bool:
    """Whether this CPU multiplies it in hardware. Any other is many times slower in it."""
    return bool(torch.cpu._is_avx512_bf16_supported())


def use_cpu_attention(model: Any) -> None:
    """Any other device, and any model with an attention of its own, is left as it is."""
    is_plain = model.config._attn_implementation == "sdpa" and model.is_backend_compatible()
    if model.device.type == "cpu" and is_plain and not model.config.sub_configs:
        model.set_attn_implementation(_NAME)


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> tuple[Any, None]:
    batch, heads, length, size = query.shape
    groups, past = key.shape[1], key.shape[2] - length
    is_half = torch.is_autocast_enabled("cpu") or query.dtype == torch.bfloat16
    is_masked = attention_mask is not None
    if (
        not is_half
        or (length > 1 and key.shape[2] > _MOST_KEYS)
        or (length > 1 and past and not is_masked)
        or not getattr(module, "is_causal", True)
        or options.get("dropout")
        or any(options.get(name) is not None for name in ("softcap", "position_bias"))
    ):
        return _sdpa(module, query, key, value, attention_mask, **options)  # type: ignore[no-any-return]
    mask = attention_mask
    if not is_masked:
        mask = torch.ones(length, past + length, dtype=torch.bool).tril(past)
    if mask.dtype == torch.bool:
        mask = torch.zeros(mask.shape, dtype=torch.bfloat16).masked_fill_(~mask, -1e30)
    query = query * (options.get("scaling") or size**-0.5)
    if length == 1:
        return _for_one_token(query, key, value, mask), None
    blocks = []
    for start in range(0, length, _QUERIES_A_BLOCK):
        end = min(start + _QUERIES_A_BLOCK, length)
        # No query sees a later key, and heads that share their keys share one product.
        seen = past + end
        scores = query[:, :, start:end].reshape(batch, groups, -1, size) @ key[:, :, :seen].mT
        scores = scores.view(batch, heads, -1, seen) + mask[..., start:end, :seen]
        weights = scores.softmax(-1).to(value.dtype).view(batch, groups, -1, seen)
        blocks.append((weights @ value[:, :, :seen]).view(batch, heads, end - start, -1))
    return torch.cat(blocks, 2).transpose(1, 2).contiguous(), None


def _for_one_token(query: Any, key: Any, value: Any, mask: Any) -> Any:
    batch, groups, count, size = key.shape
    keys, values = _widened(key), _widened(value)
    scores = (query.reshape(batch, groups, -1, size) @ keys.mT)[..., :count]
    weights = (scores.reshape(batch, -1, 1, count) + mask).softmax(-1).to(value.dtype)
    weights = pad(weights.view(batch, groups, -1, count), (0, values.shape[2] - count))
    return (weights @ values).view(batch, 1, query.shape[1], -1)


def _widened(cached: Any) -> Any:
    """Our cache is a window on a wider buffer, which a product would first copy.

    Taking in the columns between one row and the next makes it contiguous. They get no weight.
    """
    batch, groups, count, size = cached.shape
    width = cached.stride(1) // size
    end = cached.storage_offset() + batch * groups * width * size
    is_window = cached.stride() == (groups * width * size, width * size, size, 1)
    fits = end * cached.element_size() <= cached.untyped_storage().nbytes()
    if not (is_window and fits and count < width <= 2 * count):
        return cached
    return cached.as_strided((batch, groups, width, size), cached.stride())


AttentionInterface.register(_NAME, _attention)
AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
