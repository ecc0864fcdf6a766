"""Plays a harness against a stand-in world, to show all that a policy could come to see."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import combinations
from typing import Any

from harness_space.calls import (
    Briefing,
    Message,
    ToolCall,
    ToolResult,
    ToolSpec,
    sole_text_argument,
)
from harness_space.config.settings import ToolSettings
from harness_space.config.template_samples import sample_of
from harness_space.dialogue import Dialogue, DialogueOptions, Observation
from harness_space.errors import UsageError, suggestion
from harness_space.space import Harness, Space
from harness_space.templates import TemplateFailure, names_used, render_call
from harness_space.tools.facades import Facades, call_misfit
from harness_space.world import DialogueWorld

_MOST_CALLS = 40
_PLAIN_TURNS = 12
_LONG_OUTPUT = "".join(f"line {number:3} of a long output{' .' * 88}\n" for number in range(1, 33))


class _StandIn(DialogueWorld):
    """Each result differs from the last, so that a workflow's check always finds news."""

    def __init__(self, tools: tuple[ToolSpec, ...], prefix: str) -> None:
        self.briefing = Briefing("(the task)", tools, ("(a rule of the family's)",))
        self.next: ToolResult | None = None
        self._prefix, self._calls = prefix, 0

    def call(self, call: ToolCall) -> ToolResult:
        self._calls += 1
        result, self.next = self.next, None
        return result or ToolResult(f"{self._prefix}(result {self._calls})")

    def save_note(self, name: str, text: str) -> str:
        return f"the side file {name}"


def solo_harnesses(space: Space) -> dict[str, Harness]:
    """For each realization, the harness that is otherwise the base. The base comes once."""
    found = {"base": space.base}
    for column, component in enumerate(space.components):
        for level, realization in enumerate(component.realizations[1:], 1):
            row = [level * (each == column) for each in range(len(space.components))]
            found[realization.label] = space.at(row)
    return found


def dry_run(harness: Harness, tools: tuple[ToolSpec, ...]) -> list[Observation]:
    """The prompt before each scripted reply, and the one at the end."""
    check = harness.settings.workflow.check
    world = _StandIn(tools, check.prefix if check else "")
    # A stand-in cannot have whichever tools a protocol for some other family names.
    named = [*harness.settings.protocol.verbs.values(), harness.settings.protocol.default_tool]
    lacking = [
        name for name in dict.fromkeys(named) if name and name not in (t.name for t in tools)
    ]
    extra = (ToolSpec(name, "(a tool)", {"text": {"type": "string"}}) for name in lacking)
    briefing = Briefing(world.briefing.task, (*tools, *extra), world.briefing.rules)
    try:
        dialogue = Dialogue(harness, briefing, world, 0, DialogueOptions())
        prompts = [dialogue.observation()]
        for reply in _replies(dialogue, world, harness):
            dialogue.step(reply)
            prompts.append(dialogue.observation())
            if dialogue.end_reason:
                break
    except TemplateFailure as failure:
        raise UsageError(f"a template of {harness} fails in an episode: {failure}") from None
    return prompts


def plain_episode(
    harness: Harness, tools: tuple[ToolSpec, ...]
) -> Iterator[tuple[Dialogue, Message]]:
    """Each reply of an episode in which nothing goes wrong. The caller steps with it."""
    world = _StandIn(tools, "")
    dialogue = Dialogue(harness, world.briefing, world, 0, DialogueOptions(_PLAIN_TURNS))
    while tools and not dialogue.end_reason:
        reply: Message = {"role": "assistant", "content": "(the policy's text)"}
        if dialogue.phase != "summarize" and not (dialogue.steps and dialogue.steps[-1].reminded):
            reply = next(_sample_calls(dialogue, tools), reply)
        yield dialogue, reply


def _sample_calls(dialogue: Dialogue, tools: tuple[ToolSpec, ...]) -> Iterator[Message]:
    for tool in tools:
        needed = {n: sample_of(s) for n, s in tool.arguments.items() if n not in tool.optional}
        with suppress(UsageError):
            yield dialogue.action_for(tool.name, needed)


def warnings_about(space: Space, tools: tuple[ToolSpec, ...]) -> Iterator[str]:
    """What is allowed, but seldom meant."""
    specs = {spec.name: spec for spec in tools}
    found: dict[str, str] = {}
    for label, harness in solo_harnesses(space).items():
        settings = harness.settings
        causes = []
        if misfit := Facades(settings.tools, tools).misfit:
            causes.append(f"its facades do not apply to ClawGym: {misfit}")
        else:
            causes += _translation_problems(settings.tools, specs)
        if check := settings.workflow.check:
            given = list(check.arguments)
            if misfit := call_misfit(specs, check.tool, given, given):
                causes.append(f"its check does not apply to ClawGym: it {misfit}")
        if "task" not in names_used(settings.prompt.task):
            causes.append("prompt.task does not show {{ task }}")
        if "output" not in names_used(settings.observation.template):
            causes.append("observation.template does not show {{ output }}")
        for cause in causes:
            found.setdefault(cause, label)
    yield from (f"{label}: {cause}" for cause, label in found.items())
    for component in space.components:
        for one, other in combinations(component.realizations, 2):
            if one.settings == other.settings:
                yield f"{other.label}: it sets just what {one.label} does"


def _translation_problems(settings: ToolSettings, specs: Mapping[str, ToolSpec]) -> Iterator[str]:
    for tool, translations in settings.translations.items():
        if tool not in specs:
            yield f"tools.translations.{tool}: ClawGym has no such tool. {suggestion(tool, specs)}"
            continue
        values = {name: sample_of(schema) for name, schema in specs[tool].arguments.items()}
        for index, translation in enumerate(translations):
            try:
                render_call(translation, **{**values, **translation.when})
            except TemplateFailure as failure:
                yield f"tools.translations.{tool}[{index}]: the template fails: {failure}"


def _replies(dialogue: Dialogue, world: _StandIn, harness: Harness) -> Iterator[object]:
    settings = harness.settings

    def acting(tool: str, arguments: Mapping[str, Any]) -> Iterator[object]:
        while dialogue.phase != "act":
            if dialogue.phase != "summarize" and not any(s.reminded for s in dialogue.steps):
                yield ""
            yield f"(the policy's text for the {dialogue.phase} phase)"
        # Not every tool can be reached under every protocol, or with sample values.
        with suppress(UsageError):
            yield dialogue.action_for(tool, arguments)

    specs = dialogue.tools.specs
    first = settings.protocol.default_tool or next(n for n in specs if sole_text_argument(specs[n]))
    usual = {sole_text_argument(specs[first]): "sample"}
    yield from acting(first, usual)
    world.next = ToolResult("(an error)", 1)
    yield from acting(first, usual)
    yield "<think>(cut off"
    if settings.protocol.form != "action":
        for name in (
            "no_such_tool",
            dialogue.tools.names.get(first, next(iter(dialogue.tools.shown))),
        ):
            yield dialogue.tools.protocol.write(name, {}, "(a remark)", len(dialogue.steps))
    for name, tool in settings.workflow.tools.items():
        if not tool.submits:
            yield from acting(name, {key: sample_of(each) for key, each in tool.arguments.items()})

    context = settings.context
    for number in range(_MOST_CALLS):
        is_compacted = dialogue.history.segment or not (
            context.compact_at or context.compact_at_chars
        )
        if number and is_compacted and dialogue.phase == "act":
            break
        if context.compact_at_chars or (settings.observation.limit and not number):
            world.next = ToolResult(_LONG_OUTPUT)
        yield from acting(first, usual)
    yield from ["(the final message)"] * 2
