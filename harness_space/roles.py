"""Gives a history the one system message that many chat templates insist on."""

from collections.abc import Iterable

from harness_space.calls import Message
from harness_space.parsing.reply import text_of


def with_plain_roles(messages: Iterable[Message]) -> list[Message]:
    """System and developer messages at the start become one. Later ones become the user's."""
    plain: list[Message] = []
    for message in messages:
        if message["role"] not in ("system", "developer"):
            plain.append(message)
        elif not plain:
            plain.append({**message, "role": "system"})
        elif plain[-1]["role"] == "system":
            plain[-1] = {**plain[-1], "content": f"{text_of(plain[-1])}\n\n{text_of(message)}"}
        else:
            plain.append({**message, "role": "user"})
    return plain
