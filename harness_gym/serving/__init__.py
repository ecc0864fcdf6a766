"""An OpenEnv server, for trainers in any language."""

from harness_gym.serving.server import serve

__all__ = ["serve"]
