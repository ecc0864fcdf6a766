"""The sizes of the bundled recipes' models."""

from harness_gym.training.memory import GIB, ModelShape, check_fit

QWEN_4B = ModelShape(4_022_468_096, 2_064_384, 36, 2560, 9728, 4096, 1024, 151_936)
SHAPES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": ModelShape(
        134_515_008, 305_280, 30, 576, 1536, 576, 192, 49_152
    ),
    "Qwen/Qwen3-4B-Instruct-2507": QWEN_4B,
    "Qwen/Qwen3-8B": ModelShape(8_190_735_360, 2_727_936, 36, 4096, 12_288, 4096, 1024, 151_936),
}


def check_fits_its_hardware(recipe, work):
    check_fit(SHAPES[recipe.model], work, recipe.hardware.memory_gb * GIB)
