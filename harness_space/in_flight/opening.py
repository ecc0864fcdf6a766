"""The messages that open an agent's request: its system prompt, and what the user said first."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from harness_space.calls import Briefing, Message
from harness_space.in_flight.known_prompts import recognised
from harness_space.paragraphs import paragraphs, without
from harness_space.parsing.reply import text_of
from harness_space.prompts import has_base_prompt, system_prompt, task_prompt
from harness_space.space import Harness
from harness_space.tools.interface import ToolInterface

if TYPE_CHECKING:
    from harness_space.config.settings import PromptSettings

SYSTEM_ROLES = ("system", "developer")


def opening_of(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda each: each["role"] in (*SYSTEM_ROLES, "user"), messages))


def paragraphs_of(opening: Sequence[Message], role: str) -> list[str]:
    """`role` is `system` or `user`."""
    return [
        p for message in opening if _role(message) == role for p in paragraphs(text_of(message))
    ]


def _role(message: Message) -> str:
    return "system" if message["role"] in SYSTEM_ROLES else "user"


def other_parts(message: Message) -> list[object]:
    """Pictures and the like."""
    content = message.get("content")
    return [part for part in content if "text" not in part] if isinstance(content, list) else []


def with_text(message: Message, text: str) -> Message:
    """Where the text changes, its parts become one."""
    if text == text_of(message):
        return message
    others = other_parts(message)
    return message | {"content": [{"type": "text", "text": text}, *others] if others else text}


def without_withheld(
    opening: list[Message], tools: Collection[str], settings: "PromptSettings"
) -> list[Message]:
    if not settings.withheld:
        return opening
    found, left = {}, []
    for role in ("system", "user"):
        known = [prompt for prompt in settings.known if prompt.role == role]
        texts = paragraphs_of(opening, role)
        pairs = zip(texts, recognised(texts, tools, known), strict=True)
        found[role] = {text for text, same in pairs if (same or text) in settings.withheld}
    for message in opening:
        text, withheld = text_of(message), found[_role(message)]
        rest = without(text, [at for at, each in enumerate(paragraphs(text)) if each in withheld])
        if rest or not text or other_parts(message):
            left.append(with_text(message, rest))
    return left


def framed(
    opening: list[Message], harness: Harness, tools: ToolInterface, max_turns: int
) -> list[Message]:
    """A system prompt other than the base's takes the agent's paragraphs for its rules."""
    system = [message for message in opening if message["role"] in SYSTEM_ROLES]
    said = [message for message in opening if message["role"] not in SYSTEM_ROLES]
    rules = tuple(paragraphs_of(opening, "system"))
    if not has_base_prompt(harness):
        frame = system_prompt(harness, tools, rules, max_turns)
        # This frame gives the rules with the task, and the conversation opens without one.
        if not said and "rules" in harness.settings.prompt.task:
            frame = "\n\n".join([frame, *map(tools.mentions.in_instructions, rules)])
    elif harness.settings.prompt.sections:
        own = "\n\n".join(map(text_of, system))
        frame = system_prompt(harness, tools, (), max_turns, world_prompt=own)
    else:
        frame = None
    shown = []
    for message in opening if frame is None else said:
        text = text_of(message)
        if message["role"] in SYSTEM_ROLES:
            text = tools.mentions.in_instructions(text)
        # Programs put their context first, and the task last.
        elif message is said[-1]:
            text = task_prompt(harness, tools, Briefing(text, (), rules), max_turns)
        else:
            text = tools.mentions.in_task(text)
        shown.append(with_text(message, text))
    if frame is None:
        return shown
    return [(system[0] if system else {"role": "system"}) | {"content": frame}, *shown]
