"""verl's agent loop and trainer, playing whole episodes. `harness-gym train` starts them."""

from importlib.util import find_spec

from harness_space import UsageError

if find_spec("verl") is None:
    raise UsageError(
        'this needs verl, in an environment of its own: `pip install "verl[vllm]==0.9.1"`'
    )

__all__: list[str] = []
