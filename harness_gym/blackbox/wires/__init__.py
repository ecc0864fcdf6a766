"""The protocols that programs speak to the relay, each turned to and from our chat form."""

from harness_gym.blackbox.wires.anthropic import AnthropicMessages
from harness_gym.blackbox.wires.chat import ChatCompletions
from harness_gym.blackbox.wires.wire import Answer, Wire

WIRES: dict[str, Wire] = {
    "/v1/chat/completions": ChatCompletions(),
    "/v1/messages": AnthropicMessages(),
}

__all__ = ["WIRES", "Answer", "Wire"]
