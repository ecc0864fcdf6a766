"""TRL's `GRPOTrainer`, playing whole episodes."""

from importlib.util import find_spec

from harness_space import UsageError

if find_spec("trl") is None:
    raise UsageError(
        'this needs TRL: `pip install ".[trl]"` in a clone, and "trl[vllm]" to sample on a GPU'
    )

from harness_gym.training.trl.trainer import HarnessGRPOTrainer

__all__ = ["HarnessGRPOTrainer"]
