"""Reads BFCL's files: the user's turns, the tools shown in each, and the reference calls."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness_gym.envs.bfcl.dataset import MODULES, answers_file, tasks_file, tools_file
from harness_gym.envs.bfcl.upstream import Upstream
from harness_gym.storage.json_files import read_rows
from harness_space import ToolCall, ToolSpec, UsageError

TOOLS_ADDED = "You have more tools now. Please try my last request again."

_TYPES = {"dict": "object", "float": "number"}
_PREAMBLE_END = " Tool description: "


class _Entry(BaseModel):
    id: str
    question: list[list[dict[str, str]]]
    initial_config: dict[str, Any]
    involved_classes: list[str]
    missed_function: dict[int, list[str]] = {}


class _Answer(BaseModel):
    id: str
    ground_truth: list[list[str]]


class _Schema(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Turn:
    message: str
    tools: tuple[ToolSpec, ...]
    reference: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Task:
    """`entry` is in the form that BFCL's checker takes."""

    entry: Mapping[str, Any]
    turns: tuple[Turn, ...]


@cache
def read_category(folder: Path, category: str, upstream: Upstream) -> dict[str, Task]:
    answers = {each.id: each for each in read_rows(folder / answers_file(category), _Answer)}
    tasks = {}
    for entry in read_rows(folder / tasks_file(category), _Entry):
        try:
            turns = tuple(_turns(entry, answers[entry.id], folder, upstream))
        except (KeyError, IndexError, ValueError, TypeError, SyntaxError) as error:
            raise UsageError(
                f"{folder / tasks_file(category)}: {entry.id} does not fit its answer or BFCL's "
                f"classes ({type(error).__name__}: {error})"
            ) from None
        tasks[entry.id] = Task(dict(entry), turns)
    return tasks


def _turns(entry: _Entry, answer: _Answer, folder: Path, upstream: Upstream) -> Iterator[Turn]:
    owners = {spec: name for name in entry.involved_classes for spec in _specs(folder, name)}
    methods = {s.name: getattr(upstream.classes[name], s.name) for s, name in owners.items()}
    reference = [tuple(_call(text, methods) for text in turn) for turn in answer.ground_truth]
    calls = [call for turn in reference for call in turn]
    specs = [_admitting(spec, calls) for spec in owners]
    added_at = {name: turn for turn, names in entry.missed_function.items() for name in names}
    for number, turn in enumerate(reference):
        # BFCL's executor also runs tools that are not shown, and one reference relies on that.
        added_at |= {call.tool: min(number, added_at.get(call.tool, 0)) for call in turn}
    specs.sort(key=lambda spec: added_at.get(spec.name, 0))
    for number, (said, turn) in enumerate(zip(entry.question, reference, strict=True)):
        shown = tuple(spec for spec in specs if added_at.get(spec.name, 0) <= number)
        yield Turn("\n\n".join(each["content"] for each in said) or TOOLS_ADDED, shown, turn)


def _call(text: str, methods: Mapping[str, Any]) -> ToolCall:
    """Parsed, and never evaluated."""
    node = ast.parse(text.strip(), mode="eval").body
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise ValueError(f"{text} is not a call")
    names = list(_signature(methods[node.func.id]).parameters)[1:]
    given = [*zip(names, node.args, strict=False), *((k.arg, k.value) for k in node.keywords)]
    return ToolCall(node.func.id, {str(name): ast.literal_eval(value) for name, value in given})


_signature = cache(inspect.signature)


@cache
def _specs(folder: Path, class_name: str) -> tuple[ToolSpec, ...]:
    if class_name not in MODULES:
        raise KeyError(class_name)
    schemas = read_rows(folder / tools_file(class_name), _Schema)
    return tuple(
        ToolSpec(each.name, _own_words_first(each.description), _as_json_schema(each.parameters))
        for each in schemas
    )


def _own_words_first(description: str) -> str:
    """All of a class's tools begin alike, and a harness makes an alias from the first words."""
    preamble, _, own = description.partition(_PREAMBLE_END)
    return f"{own} {preamble}".strip()


def _as_json_schema(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {
        key: _TYPES.get(value, value)
        if key == "type" and isinstance(value, str)
        else _as_json_schema(value)
        for key, value in part.items()
    }


def _admitting(spec: ToolSpec, calls: list[ToolCall]) -> ToolSpec:
    """BFCL checks no types, and a few tasks need a text where the schema has an integer."""
    for call in calls:
        for name, value in call.arguments.items() if call.tool == spec.name else ():
            if isinstance(value, str) and spec.arguments[name].get("type") == "integer":
                either = {**spec.arguments[name], "type": ["integer", "string"]}
                spec = replace(spec, arguments={**spec.arguments, name: either})
    return spec
