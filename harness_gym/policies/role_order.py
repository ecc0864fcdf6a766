"""Finds the orders of roles that a server or a chat template refuses, and bridges them."""

from collections.abc import Callable, Collection, Iterable

from harness_gym.policies.templates import PROBE, PROBE_TOOL_NAME
from harness_space.calls import Message
from harness_space.parsing.reply import text_of

_FILLER = "OK."
BRIDGES = {
    "system": "the system prompt opens the first user message",
    "user_after_user": "user messages in a row are joined into one",
    "user_after_tool": f'the model is shown as saying "{_FILLER}" between a result and the user',
}


def bridged(messages: Iterable[Message], bridges: Collection[str]) -> list[Message]:
    """It looks at nothing but the roles, so every harness is treated alike."""
    shown: list[Message] = []
    joins_system = False
    for message in messages:
        order = f"{message['role']}_after_{shown[-1]['role']}" if shown else message["role"]
        if order == "system" and order in bridges:
            shown.append({**message, "role": "user"})
        elif order == "user_after_user" and (joins_system or order in bridges):
            shown[-1] = _joined(shown[-1], message)
        elif order == "user_after_tool" and order in bridges:
            shown += [{"role": "assistant", "content": _FILLER}, message]
        else:
            shown.append(message)
        joins_system = order == "system" and order in bridges
    return shown


def needed_bridges(accepts: Callable[[list[Message]], bool], tools: bool) -> tuple[str, ...]:
    """The fewest with which `accepts` takes every order that a harness makes; none if none help."""
    probe = _every_order(tools)
    if accepts(probe):
        return ()
    if not accepts(bridged(probe, BRIDGES)):
        # What takes no results may still serve a harness whose calls are written as text.
        return needed_bridges(accepts, tools=False) if tools else ()
    needed = [name for name in BRIDGES if tools or name != "user_after_tool"]
    for name in tuple(needed):
        others = [each for each in needed if each != name]
        if others and accepts(bridged(probe, others)):
            needed = others
    return tuple(needed)


def in_words(bridges: Iterable[str]) -> str:
    return f"refuses some orders of roles, so {', and '.join(BRIDGES[name] for name in bridges)}"


def _joined(first: Message, second: Message) -> Message:
    contents = (first["content"], second["content"])
    if not any(isinstance(content, list) for content in contents):
        return {**first, "content": f"{text_of(first)}\n\n{text_of(second)}"}
    # A black box may send pictures.
    before, after = (c if isinstance(c, list) else [{"type": "text", "text": c}] for c in contents)
    return {**first, "content": before + after}


def _every_order(tools: bool) -> list[Message]:
    asked = {"role": "user", "content": PROBE}
    messages: list[Message] = [{"role": "system", "content": "Be brief."}, asked, asked]
    if tools:
        # Mistral wants an id of nine letters and digits.
        function = {"name": PROBE_TOOL_NAME, "arguments": '{"state": "ready"}'}
        call = {"id": "call00001", "type": "function", "function": function}
        result = {"role": "tool", "tool_call_id": call["id"], "content": "Noted."}
        messages += [{"role": "assistant", "content": "", "tool_calls": [call]}, result, asked]
    return messages
