"""The protocols that programs speak to the relay, each turned to and from our chat form."""

from harness_gym.envs.agents.dialects.anthropic import AnthropicMessages
from harness_gym.envs.agents.dialects.chat import ChatCompletions
from harness_gym.envs.agents.dialects.dialect import Answer, Dialect

DIALECTS: dict[str, Dialect] = {
    "/v1/chat/completions": ChatCompletions(),
    "/v1/messages": AnthropicMessages(),
}

__all__ = ["DIALECTS", "Answer", "Dialect"]
