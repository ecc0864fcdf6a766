"""Attention over a row that holds a tree of tokens, each of which sees only its own path."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
        self.masks = list(map(causal_lower_right, self.lengths, self.depths))
        runs = [torch.arange(len(path) - length, len(path)) for length, path in branches]
        self.positions = torch.cat(runs)[None].to(device)

    def along_paths(self, states: Any, dtype: Any) -> Any:
        # In float32, since a shared token's gradient is a sum over many branches.
        by_token = states[0].transpose(0, 1).float().index_select(0, self.paths)
        return [part.transpose(0, 1)[None] for part in by_token.to(dtype).split(self.depths)]


@contextmanager
def tree_attention(config: Any) -> Iterator[None]:
    """It must surround the backward pass too, in which checkpointed layers run again."""
    usual, config._attn_implementation = config._attn_implementation, _NAME
    try:
        yield
    finally:
        config._attn_implementation = usual


def _attend(
    _: Any, query: Any, key: Any, value: Any, *__: Any, tree: Tree, **options: Any
) -> tuple[Any, None]:
    device = query.device.type
    # A CPU's kernel is slower in half precision.
    dtype = torch.float32 if device == "cpu" else value.dtype
    branches = zip(
        query.to(dtype).split(tree.lengths, dim=2),
        tree.along_paths(key, dtype),
        tree.along_paths(value, dtype),
        tree.masks,
        strict=True,
    )
    settings = {"dropout_p": options.get("dropout", 0.0), "scale": options.get("scaling")}
    with torch.autocast(device, enabled=False):
        outputs = [
            scaled_dot_product_attention(*branch, enable_gqa=True, **settings).transpose(1, 2)
            for branch in branches
        ]
    return torch.cat(outputs, dim=1).to(value.dtype), None


AttentionInterface.register(_NAME, _attend)
