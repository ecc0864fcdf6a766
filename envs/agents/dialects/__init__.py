"""The protocols that agents speak to the relay, each turned to and from our chat form."""

from harness_gym.envs.agents.dialects.anthropic import AnthropicMessages
from harness_gym.envs.agents.dialects.chat import ChatCompletions
from harness_gym.envs.agents.dialects.dialect import Answer, Dialect
from harness_gym.envs.agents.dialects.responses import Responses


def new_dialects() -> dict[str, Dialect]:
    """By path, and for one episode, since an agent may refer to its earlier responses."""
    return {
        "/v1/chat/completions": ChatCompletions(),
        "/v1/messages": AnthropicMessages(),
        "/v1/responses": Responses(),
    }


__all__ = ["Answer", "Dialect", "new_dialects"]
