"""The two messages that open an episode."""

import re
from functools import lru_cache
from random import Random

from harness_space.calls import Briefing
from harness_space.hashing import stable_hash
from harness_space.space import Harness
from harness_space.templates import render
from harness_space.text import encodable
from harness_space.tools.interface import ToolInterface

_UNATTENDED = re.compile(r"(nobody can|no one is there to) answer (a )?question", re.IGNORECASE)


def task_prompt(
    harness: Harness,
    tools: ToolInterface,
    briefing: Briefing,
    max_turns: int,
    has_user: bool = False,
) -> str:
    prompt = harness.settings.prompt
    return render(
        prompt.task,
        **prompt.values,
        task=tools.mentions.in_task(encodable(briefing.task)),
        rules=list(_rules(harness, tools, tuple(briefing.rules), has_user)),
        max_turns=max_turns,
    )


@lru_cache(maxsize=1024)
def system_prompt(
    harness: Harness,
    tools: ToolInterface,
    world_rules: tuple[str, ...],
    max_turns: int,
    has_user: bool = False,
    world_prompt: str = "",
) -> str:
    prompt = harness.settings.prompt
    values = {
        **prompt.values,
        "rules": list(_rules(harness, tools, world_rules, has_user)),
        "tools": tools.described(),
        "names": tools.names,
        "max_turns": max_turns,
        "run_id": f"{stable_hash('run', harness.seed) % 16**12:012x}",
    }
    follow = tools.mentions.in_instructions
    system = follow(prompt.system) if prompt.verbatim else render(prompt.system, **values).rstrip()
    if world_prompt and prompt.family_prompt:
        own = follow(encodable(world_prompt))
        if has_base_prompt(harness):
            system = "\n\n".join([own, *map(follow, world_rules)])
        else:
            system = f"{system}\n\n{own}"
    parts = [system]
    for title, source in prompt.sections.items():
        if body := render(source, **values).rstrip():
            parts.append(render(prompt.layout, title=title, body=body, number=len(parts)).rstrip())
    instructions = harness.settings.protocol.instructions or tools.protocol.instructions
    return "\n\n".join(filter(None, [*parts, render(instructions, **values).rstrip()]))


def has_base_prompt(harness: Harness) -> bool:
    """Not a prompt that is drawn, which is there to vary, or one that must say how to act."""
    space, settings = harness.space, harness.settings
    if space.has_draws or settings.protocol.form == "action":
        return False
    return settings.prompt.system == space.base.settings.prompt.system


@lru_cache(maxsize=1024)
def _rules(
    harness: Harness, tools: ToolInterface, world_rules: tuple[str, ...], has_user: bool
) -> tuple[str, ...]:
    """The world's rules keep their own order, since one may lean on the one before."""
    prompt = harness.settings.prompt
    theirs = list(map(tools.mentions.in_instructions, world_rules))
    # It would be untrue in a world whose user replies.
    ours = [rule for rule in prompt.rules if not (has_user and _UNATTENDED.match(rule))]
    if prompt.rule_order == "family_first":
        return (*theirs, *ours)
    if prompt.rule_order == "family_last":
        return (*ours, *theirs)
    random = Random(stable_hash("rules", harness.seed)).random
    return tuple(
        (theirs if random() * (len(theirs) + len(ours)) < len(theirs) else ours).pop(0)
        for _ in range(len(theirs) + len(ours))
    )
