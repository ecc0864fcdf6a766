"""Linear layers' weights in the layout that a CPU's bfloat16 product reads.

Torch otherwise makes that layout anew for every product, which is most of a small batch's step.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from harness_gym.policies.cpu_attention import has_fast_bfloat16

_USUAL_ROWS = 32


class PackedWeights:
    """Copies, as the weights are now. It holds none if they would not fit in `max_bytes`."""

    def __init__(self, model: Any, max_bytes: int) -> None:
        layers = [layer for layer in model.modules() if _is_plain(layer)]
        if sum(layer.weight.nbytes for layer in layers) > max_bytes or not has_fast_bfloat16():
            layers = []
        self._weights = {
            layer: torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
            for layer in layers
        }

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for layer, weight in self._weights.items():
            layer.forward = partial(_product, weight, layer.bias)
        try:
            yield
        finally:
            for layer in self._weights:
                del layer.forward


def _is_plain(layer: Any) -> bool:
    if type(layer) is not torch.nn.Linear or "forward" in vars(layer):
        return False
    weight = layer.weight
    return type(weight) is torch.nn.Parameter and weight.is_cpu and weight.dtype == torch.bfloat16


def _product(weight: Any, bias: Any, inputs: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs.bfloat16(), weight, bias, "none", [], "")
