"""For `audit`, until it imports `env_flags`."""

from harness_gym.cli.env_flags import EnvArgs, env_arguments

__all__ = ["EnvArgs", "env_arguments"]
