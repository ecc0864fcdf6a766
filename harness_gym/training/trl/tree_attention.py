"""Attention over a row that holds a tree of tokens, each of which sees only its own path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

_NAME = "harness_gym_tree"
# In these, only plain causal attention mixes tokens. Each is tested against a pass of its own.
SHARING_MODELS = (
    *("gemma", "granite", "granitemoehybrid", "llama", "mistral", "mixtral", "olmo2", "phi3"),
    *("qwen2", "qwen3", "qwen3_moe", "smollm3"),
)


def can_share_prefixes(config: Any) -> bool:
    rope = getattr(config, "rope_parameters", None) or {}
    return (
        config.model_type in SHARING_MODELS
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "attention"}
        and not getattr(config, "sliding_window", None)
        # These two scale every position by the longest of the pass.
        and rope.get("rope_type") not in ("dynamic", "longrope")
    )


class Tree:
    """A `Layout`'s branches, as every layer needs them."""

    def __init__(self, branches: Sequence[tuple[int, list[int]]], device: Any) -> None:
        self.lengths = [length for length, _ in branches]
        self.depths = [len(path) for _, path in branches]
        self.paths = torch.tensor([place for _, path in branches for place in path], device=device)
        mask = _whole_mask if device.type == "cpu" else causal_lower_right
        self.masks = list(map(mask, self.lengths, self.depths))
        runs = [torch.arange(len(path) - length, len(path)) for length, path in branches]
        self.positions = torch.cat(runs)[None].to(device)

    def along_paths(self, states: Any, dtype: Any) -> list[Any]:
        # In float32, since a shared token's gradient is a sum over many branches.
        by_token = states[0].transpose(0, 1).float().index_select(0, self.paths)
        return [part.transpose(0, 1)[None] for part in by_token.to(dtype).split(self.depths)]


@contextmanager
def tree_attention(model: Any) -> Iterator[None]:
    usual = model.config._attn_implementation
    known = AttentionInterface()
    kernel = known.get(usual, known["sdpa"]) if model.device.type == "cpu" else _without_a_mask
    AttentionInterface.register(_NAME, partial(_attend, kernel))
    model.config._attn_implementation = _NAME
    try:
        yield
    finally:
        model.config._attn_implementation = usual


def _attend(
    kernel: Any, module: Any, query: Any, key: Any, value: Any, *_: Any, tree: Tree, **options: Any
) -> tuple[Any, None]:
    branches = zip(
        query.to(value.dtype).split(tree.lengths, dim=2),
        tree.along_paths(key, value.dtype),
        tree.along_paths(value, value.dtype),
        tree.masks,
        strict=True,
    )
    settings = {"dropout": options["dropout"], "scaling": options["scaling"]}
    return torch.cat([kernel(module, *each, **settings)[0] for each in branches], dim=1), None


def _without_a_mask(_: Any, *branch: Any, dropout: float, scaling: float) -> tuple[Any, None]:
    """A GPU's kernels take `causal_lower_right` as a flag, where a mask could take gigabytes."""
    output = scaled_dot_product_attention(*branch, dropout, scale=scaling, enable_gqa=True)
    return output.transpose(1, 2), None


def _whole_mask(length: int, depth: int) -> Any:
    if length == depth:
        return None
    return torch.ones(1, 1, length, depth, dtype=torch.bool).tril(depth - length)
