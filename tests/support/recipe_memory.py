"""The sizes of the bundled recipes' models, and each recipe's row in the docs' table of memory."""

from harness_gym.training.memory import GIB, ModelShape, check_fit, estimate_memory
from support.tasks import PROJECT

PAGE = PROJECT / "docs" / "training-memory.md"
QWEN_4B = ModelShape(4_022_468_096, 2_064_384, 36, 2560, 9728, 4096, 1024, 151_936)
SHAPES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": ModelShape(
        134_515_008, 305_280, 30, 576, 1536, 576, 192, 49_152
    ),
    "Qwen/Qwen3-4B-Instruct-2507": QWEN_4B,
    "Qwen/Qwen3-8B": ModelShape(8_190_735_360, 2_727_936, 36, 4096, 12_288, 4096, 1024, 151_936),
}
_COLUMNS = (
    *("weights", "optimizer", "reference model", "vLLM", "sampling"),
    *("gradients", "working copies", "activations"),
)


def row_in_the_docs(name, recipe, work):
    """Raises if the recipe does not fit its own hardware."""
    model, card = SHAPES[recipe.model], recipe.hardware.memory_gb * GIB
    check_fit(model, work, card)
    estimate = estimate_memory(model, work, card)
    parts = estimate.held | estimate.sampling | estimate.updating
    cells = [f"{parts[column] / GIB:.1f}" if parts.get(column) else "" for column in _COLUMNS]
    return f"| `{name}` | {' | '.join(cells)} | **{estimate.peak / GIB:.1f}** |"
