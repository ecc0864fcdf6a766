"""Lists every template in a harness's settings, with samples of the values that it is given."""

from collections.abc import Iterator, Mapping
from typing import Any

from harness_space.config.settings import CallTemplate, Settings
from harness_space.config.yaml_file import Place
from harness_space.context.rebuilding import Views

Samples = list[dict[str, Any]]
Found = Iterator[tuple[Place, str, Samples | None]]

_RULES = ["Rule one.", "Rule two."]
_PARAMETERS = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "Some text."}},
    "required": ["text"],
}
_CALL = {"tool": "tool", "call_number": 1, "pid": 1000, "duration_ms": 4}
_PLACEMENT = {"pod": "pod", "namespace": "namespace", "node": "node"}
_TURN = {"task": "Task.", "views": Views(), "max_turns": 50}

_SAMPLES: dict[tuple[str, str], Samples] = {
    ("prompt", "layout"): [{"title": "Title", "body": "Text.", "number": 1}],
    ("tools", "description"): [
        {"description": "A tool.", "arguments": arguments}
        for arguments in ([], [{"name": "text", "description": "Some text.", "required": True}])
    ],
    ("tools", "mentions"): [{"renamed": {"old_name": "new_name"}}],
    ("errors", "format_error"): [{"problem": "a problem"}],
    ("errors", "unknown_tool"): [{"tools": ["tool"]}],
    ("errors", "bad_arguments"): [
        {"tool": "tool", "problem": "a problem", "arguments": names} for names in (["text"], [])
    ],
    ("errors", "not_run"): [{}],
    ("protocol", "result"): [{"output": output, "tool": "tool"} for output in ("Output.", "")],
    ("observation", "template"): [
        {"output": output, "exit_code": exit_code, **_CALL, **_PLACEMENT}
        for output, exit_code in (("Output.\n", 0), ("", 1))
    ],
    ("observation", "gap"): [{"omitted": 1, "location": "a file"}],
    ("context", "request"): [{"keep": 0}, {"keep": 3}],
    ("context", "handover"): [
        {"summary": "Summary.", "location": "a file", "keep": keep, "calls_dropped": bool(keep)}
        for keep in (0, 3)
    ],
    ("context", "rebuild"): [
        {**_TURN, "observation": "", "result": "", "actions": [], "turn": 0},
        {**_TURN, "observation": "Seen.", "result": "Seen.", "actions": ["look"], "turn": 1},
    ],
    ("workflow", "reminder"): [{"phase": "plan"}, {"phase": "verify"}],
    ("workflow", "proceed"): [{"phase": "plan"}, {"phase": "verify"}],
}


class _AnyNames(dict[str, str]):
    """Which tools there are depends on the family."""

    def __missing__(self, name: str) -> str:
        return name


def templates_of(settings: Settings) -> Found:
    """The samples are None where the values are a family's own."""
    for (section, key), samples in _SAMPLES.items():
        yield (section, key), getattr(getattr(settings, section), key), samples

    tools = [{"name": "tool", "description": "A tool.", "parameters": _PARAMETERS}]
    shared = {**settings.prompt.values, "rules": _RULES, "max_turns": 50}
    yield ("prompt", "task"), settings.prompt.task, [{**shared, "task": "Task."}]
    system = [{**shared, "tools": tools, "names": _AnyNames(), "run_id": "0" * 12}]
    if not settings.prompt.verbatim:
        yield ("prompt", "system"), settings.prompt.system, system
    yield ("protocol", "instructions"), settings.protocol.instructions, system
    for key, source in settings.prompt.sections.items():
        yield ("prompt", "sections", key), source, system
    yield from _workflow_templates(settings)

    for index, facade in enumerate(settings.tools.facades):
        further = {"read": {}, "write": {"text": "Text."}, "delete": {}, "move": {"to": "b.txt"}}
        for key, values in further.items():
            if call := getattr(facade.patch, key, None):
                place = ("tools", "facades", index, "patch", key)
                yield from _call_templates(place, call, [{"path": "a.txt", **values}])
    for tool, translations in settings.tools.translations.items():
        for index, translation in enumerate(translations):
            yield from _call_templates(("tools", "translations", tool, index), translation, None)


def _workflow_templates(settings: Settings) -> Found:
    workflow = settings.workflow
    cue = [{"turn": 3, "every": workflow.verify_every}]
    yield ("workflow", "plan"), workflow.plan, cue
    yield ("workflow", "verify"), workflow.verify, cue
    yield ("workflow", "unsubmitted"), workflow.unsubmitted, [{"names": _AnyNames()}]
    for name, tool in workflow.tools.items():
        values = {argument: sample_of(schema) for argument, schema in tool.arguments.items()}
        yield ("workflow", "tools", name, "reply"), tool.reply, [values]
    if workflow.check is not None:
        yield ("workflow", "check", "feedback"), workflow.check.feedback, [{"problems": "One."}]
        yield from _call_templates(("workflow", "check"), workflow.check, [{}])


def _call_templates(place: Place, call: CallTemplate, samples: Samples | None) -> Found:
    for name, source in call.arguments.items():
        yield (*place, "arguments", name), source, samples


def sample_of(schema: Mapping[str, Any]) -> Any:
    """A value that fits the schema of a workflow tool's argument."""
    if schema.get("enum"):
        return schema["enum"][0]
    if schema["type"] == "array":
        return [sample_of(schema["items"])]
    return {"string": "sample", "boolean": True}.get(schema["type"], 1)
