"""Runs a policy's code where it can reach nothing but its own workspace."""

from harness_gym.envs.sandbox.errors import SandboxError
from harness_gym.envs.sandbox.factory import Sandboxes
from harness_gym.envs.sandbox.layout import WORKSPACE
from harness_gym.envs.sandbox.sandbox import Sandbox

__all__ = ["WORKSPACE", "Sandbox", "SandboxError", "Sandboxes"]
