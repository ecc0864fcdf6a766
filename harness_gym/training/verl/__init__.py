"""verl's agent loop and trainer, playing whole episodes. `harness-gym train` starts them."""

from importlib.metadata import PackageNotFoundError, version

from harness_space import UsageError

# The adapter overrides private parts of verl's trainer, which change from release to release.
_VERSION = "0.9.1"
# flash-attn's build imports torch, so it has to come second and see the environment.
_INSTALL = (
    "in an environment of its own, with Python 3.11 or 3.12 and CUDA 13's compiler, run "
    f'`pip install "verl[vllm]=={_VERSION}" ninja psutil wheel`, then '
    "`pip install --no-build-isolation flash-attn==2.8.3`, then "
    f'`pip install "verl[vllm,fsdp]=={_VERSION}"`'
)

try:
    _found = version("verl")
except PackageNotFoundError:
    raise UsageError(f"this needs verl: {_INSTALL}") from None
if _found.partition("+")[0] != _VERSION:
    raise UsageError(f"this needs verl {_VERSION}, and {_found} is installed: {_INSTALL}")

__all__: list[str] = []
