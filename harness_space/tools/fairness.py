"""Finds where a harness's renaming would leave a policy without something that it needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness_space.calls import Briefing, ToolSpec
from harness_space.prompts import system_prompt
from harness_space.space import Harness
from harness_space.tools.interface import ToolInterface
from harness_space.tools.mentions import mentions_in
from harness_space.tools.naming import is_described
from harness_space.tools.shown import ShownTool
from harness_space.tools.styles import words_of

# To lose one of these as an argument's name is to lose nothing.
_EMPTY_NAMES = frozenset(["text", "input", "value", "arg", "data"])


@dataclass(frozen=True)
class Hazard:
    """`fact` is about the family alone. `is_unfair` says that this harness makes it a problem."""

    fact: str
    is_mention: bool
    is_unfair: bool


def hazards(
    harness: Harness, tools: ToolInterface, briefing: Briefing, results: Iterable[str] = ()
) -> Iterator[Hazard]:
    """Only what the harness renames can be one."""
    is_unfair = not tools.mentions.are_followed
    texts = [("the task", briefing.task), *(("a rule", rule) for rule in briefing.rules)]
    texts.append(("the prompt", briefing.prompt))
    for tool in tools.shown.values():
        if tools.specs.get(tool.spec.name) is tool.spec:
            yield from _undescribed(tool)
            where, text = f"the schema of {tool.spec.name}", _descriptions(tool.spec)
            texts.append((where, text))
            lost = [name for name, shown in tool.arguments.items() if not _tells(shown, name)]
            for name in _named_in(text, lost):
                yield Hazard(f"{where} names its argument {name}", True, True)
    for where, text in [*texts, *(("a result", result) for result in results)]:
        for name in _named_in(text, tools.renamed):
            yield Hazard(f"{where} names the tool {name}", True, is_unfair)
    # A space's own text is never rewritten: its templates have `names` for that.
    if tools.protocol.is_native:
        for name in _named_in(system_prompt(harness, tools, (), 1), tools.renamed):
            yield Hazard(f"the space's system prompt names the tool {name}", True, True)


def _undescribed(tool: ShownTool) -> Iterator[Hazard]:
    spec = tool.spec
    if tool.name != spec.name and not spec.description.strip():
        fact = f"the tool {spec.name} has no description"
        yield Hazard(fact, False, not _tells(tool.name, spec.name))
    for name, shown in tool.arguments.items():
        if shown != name and name not in _EMPTY_NAMES and not is_described(spec.arguments[name]):
            fact = f"the argument {name} of {spec.name} has no description"
            yield Hazard(fact, False, not _tells(shown, name))


def _tells(shown: str, own: str) -> bool:
    return "".join(words_of(own) or own) in ("".join(words_of(shown)) if words_of(own) else shown)


def _descriptions(spec: ToolSpec) -> str:
    own = (schema["description"] for schema in spec.arguments.values() if is_described(schema))
    return "\n".join([spec.description, *own])


def _named_in(text: str, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(found[0] for found in mentions_in(text, names)))
