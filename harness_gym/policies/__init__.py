"""Models as policies. Any callable from an observation to an action is a policy too."""

from harness_gym.policies.endpoint import OpenAIPolicy
from harness_gym.policies.local import TransformersPolicy
from harness_gym.policies.server_errors import ModelError
from harness_gym.policies.tokens import TokenTrail

__all__ = ["ModelError", "OpenAIPolicy", "TokenTrail", "TransformersPolicy"]
