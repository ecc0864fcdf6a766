"""Gymnasium environments that run the same agent task under many harnesses.

Importing this package registers the env ids.
"""

from importlib import import_module
from types import ModuleType

from harness_gym._version import __version__ as __version__
from harness_gym.registration import register_bundled_families, register_family
from harness_gym.user_families import (
    check_family,
    register_agent,
    register_installed_families,
    register_tasks,
    register_text_env,
)

__all__ = [
    "check_family",
    "register_agent",
    "register_family",
    "register_tasks",
    "register_text_env",
]

register_bundled_families()
register_installed_families()


def __getattr__(name: str) -> ModuleType:
    """Lets a user's short script write `harness_gym.evaluation.ablate` after the one import."""
    if name not in ("envs", "evaluation", "policies"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")
