"""Estimates the most memory that one GPU needs in a training step. The docs explain the sums."""

from dataclasses import dataclass
from typing import Self

from harness_space import UsageError

GIB = 2**30
# Of a card's nominal size: the driver's part, CUDA's context, and blocks that the allocator splits.
_USABLE = 0.92
# vLLM's own activations, graphs and sampler.
_VLLM_WORKING = 2 * GIB
# TRL scores this many tokens against this many of the vocabulary's words at a time.
_TILE = (4096, 32768)
_COPIES_ON_CPU = 8
# What one layer holds for each token, as multiples of its widths.
_TRAINING = {"intermediate": 7, "hidden": 14, "query": 8}
_SAMPLING = {"intermediate": 3, "hidden": 8, "query": 2}


@dataclass(frozen=True)
class ModelShape:
    """`query` and `key_value` are the widths of all heads together.

    `linear_widths` sums the inputs and outputs of the layers that LoRA adapts.
    """

    parameters: int
    linear_widths: int
    layers: int
    hidden: int
    intermediate: int
    query: int
    key_value: int
    vocabulary: int

    @classmethod
    def of(cls, model: str) -> Self:
        import torch
        from transformers import AutoConfig, AutoModelForCausalLM

        try:
            config = AutoConfig.from_pretrained(model, trust_remote_code=False).get_text_config()
            with torch.device("meta"):
                network = AutoModelForCausalLM.from_config(config)
            heads, hidden = config.num_attention_heads, config.hidden_size
        except (OSError, ValueError, AttributeError) as error:
            raise UsageError(f"the sizes of the model {model!r} cannot be read: {error}") from None
        head = getattr(config, "head_dim", None) or hidden // heads
        intermediate = getattr(config, "intermediate_size", None) or 4 * hidden
        if experts := getattr(config, "num_experts_per_tok", None):
            intermediate = experts * getattr(config, "moe_intermediate_size", intermediate)
        return cls(
            parameters=network.num_parameters(),
            linear_widths=sum(
                layer.in_features + layer.out_features
                for layer in network.modules()
                if isinstance(layer, torch.nn.Linear)
                and layer is not network.get_output_embeddings()
            ),
            layers=config.num_hidden_layers,
            hidden=hidden,
            intermediate=intermediate,
            query=heads * head,
            key_value=(getattr(config, "num_key_value_heads", None) or heads) * head,
            vocabulary=config.vocab_size,
        )


@dataclass(frozen=True)
class Workload:
    """`shards` is how many GPUs share the weights. `tokens` is the largest forward pass.

    `vllm_share` is of each GPU, and `sampled_at_once` counts the episodes of a process that samples
    with its own model. `cache_bytes` is the recipe's `cache_gb`.
    """

    tokens: int
    window: int
    shards: int = 1
    weight_bytes: int = 4
    compute_bytes: int = 2
    lora_rank: int = 0
    optimizer_states: int = 2
    has_reference: bool = False
    has_critic: bool = False
    checkpoints_activations: bool = True
    keeps_logits: bool = False
    vllm_share: float = 0.0
    vllm_parallel: int = 1
    vllm_sleeps: bool = False
    sampled_at_once: int = 0
    cache_bytes: int = 0
    is_on_cpu: bool = False


@dataclass(frozen=True)
class MemoryEstimate:
    """In bytes. A step samples and then updates, so its peak is the larger of the two."""

    held: dict[str, float]
    sampling: dict[str, float]
    updating: dict[str, float]

    @property
    def parts(self) -> dict[str, float]:
        phase = max(self.updating, self.sampling, key=lambda parts: sum(parts.values()))
        return {name: size for name, size in (self.held | phase).items() if size}

    @property
    def peak(self) -> float:
        return sum(self.parts.values())

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {size / GIB:.1f}" for name, size in self.parts.items())
        return f"{self.peak / GIB:.1f} GiB ({parts})"


def check_fit(model: ModelShape, work: Workload, card: float) -> str:
    """The estimate in words, if it fits a GPU of `card` bytes."""
    needed, given = _vllm_needs(model, work), work.vllm_share * card
    if 0 < given < needed:
        raise UsageError(
            f"vLLM needs {needed / GIB:.1f} GiB for its weights and one window, and its "
            f"gpu_memory_utilization gives it {given / GIB:.1f}"
        )
    estimate, usable = estimate_memory(model, work, card), _USABLE * card
    words = f"Each GPU needs about {estimate}, and can give {usable / GIB:.1f}."
    if estimate.peak > usable:
        raise UsageError(f"the run will not fit. {words} Try more GPUs, LoRA or fewer tokens")
    return words


def estimate_memory(model: ModelShape, work: Workload, card: float = 0) -> MemoryEstimate:
    """`card` is a GPU's memory in bytes, of which vLLM takes a share."""
    models = 1 + work.has_critic
    adapter = 4 * work.lora_rank * model.linear_widths
    weights = work.weight_bytes * model.parameters
    trained = (adapter or models * weights) / work.shards
    vllm = {"vLLM": work.vllm_share * card}
    held = {
        "weights": (models * weights + adapter) / work.shards,
        "optimizer": work.optimizer_states * trained,
        "reference model": work.has_reference * weights / work.shards,
    }
    return MemoryEstimate(
        held if work.vllm_sleeps else held | vllm,
        (vllm if work.vllm_sleeps else {}) | {"sampling": _sampling(model, work)},
        {
            "gradients": trained,
            "working copies": _working_copies(model, work),
            "activations": _activations(model, work),
        },
    )


def _per_token(model: ModelShape, work: Workload, multiples: dict[str, int]) -> float:
    widths: int = sum(count * getattr(model, name) for name, count in multiples.items())
    return work.compute_bytes * widths


def _activations(model: ModelShape, work: Workload) -> float:
    layer = _per_token(model, work, _TRAINING)
    # A sharded model runs wholly in the lower precision.
    stream = work.compute_bytes if work.shards > 1 else work.weight_bytes
    if work.checkpoints_activations:
        kept, again = float(model.layers * model.hidden * stream), layer
    else:
        kept, again = model.layers * layer, 0.0
    if work.keeps_logits:
        logits = 4 * work.tokens * model.vocabulary
    else:
        rows = min(work.tokens, _TILE[0])
        logits = rows * _TILE[1]
        # A GPU's kernel works in the tile itself.
        logits += rows * min(model.vocabulary, _TILE[1]) * (_COPIES_ON_CPU if work.is_on_cpu else 1)
    return work.tokens * kept + max(work.tokens * again, logits * work.compute_bytes)


def _working_copies(model: ModelShape, work: Workload) -> float:
    """The output layer's gradient in float32, and weights that are gathered or cast for a pass."""
    head = model.vocabulary * model.hidden
    gradient = 0 if work.lora_rank else 4 * head
    if work.shards > 1:
        # The embeddings, the output layer, the layer that runs and the next, with gradients.
        gathered = 2 * head + 2 * model.parameters / model.layers
        return gradient + gathered * (work.compute_bytes + 4)
    is_cast = work.compute_bytes < work.weight_bytes
    return gradient + is_cast * work.compute_bytes * model.parameters


def _sampling(model: ModelShape, work: Workload) -> float:
    """At worst: every episode at the end of its window."""
    if work.cache_bytes:
        cache = 2 * model.layers * model.key_value * work.compute_bytes
        batch = min(work.sampled_at_once * work.window * cache, work.cache_bytes)
        # The kept prefixes, the prompts just read, and the batch before and after it grows.
        return 4 * batch
    cache = 2 * model.layers * model.key_value * work.weight_bytes
    mask = work.window * (1 + work.compute_bytes)
    return work.sampled_at_once * work.window * (cache + mask + _per_token(model, work, _SAMPLING))


def _vllm_needs(model: ModelShape, work: Workload) -> float:
    """vLLM will not start without room for its weights and one whole window, both in 16 bits."""
    cache = 2 * model.layers * model.key_value * work.window
    return 2 * (model.parameters + cache) / work.vllm_parallel + _VLLM_WORKING
