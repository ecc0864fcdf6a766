"""The sizes of a model that decide its memory, read without loading its weights."""

from dataclasses import dataclass
from typing import Self

from harness_space import UsageError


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
