"""Flags that mean the same in every command."""

import json
from typing import Annotated, Any

import typer

from harness_space import UsageError

DEFAULT_ENV = "HarnessScaled-ClawGym-v0"
DEFAULT_CONCURRENCY = 16

Env = Annotated[str, typer.Option("--env", help="An env id.")]
Tasks = Annotated[str | None, typer.Option("--tasks", help="A source's name, or a path.")]
Only = Annotated[
    str | None,
    typer.Option("--only", help="A file of task ids; or all, to leave out none."),
]
Task = Annotated[str | None, typer.Option("--task", help="A task's id.")]
Harnesses = Annotated[
    str, typer.Option("--harnesses", help="A set's name, or harness names joined by commas.")
]
Space = Annotated[str, typer.Option("--space", help="A bundled space's name, or a YAML file.")]
Sandbox = Annotated[
    str, typer.Option("--sandbox", help="auto, bubblewrap, landlock, container or none.")
]
Python = Annotated[str | None, typer.Option("--python", help="The interpreter that tasks see.")]
Seed = Annotated[int, typer.Option("--seed", min=0, help="Sets every random choice.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Markdown = Annotated[
    bool, typer.Option("--markdown", help="Print Markdown, as for a pull request.")
]
StoredSpace = Annotated[str | None, typer.Option(help="The space's YAML file, if it has moved.")]
Harness = Annotated[str | None, typer.Option("--harness", help="A harness, such as S0T2O1C1W2.")]
HarnessArgument = Annotated[str | None, typer.Argument(help="The same as --harness.")]
Concurrency = Annotated[int, typer.Option("--concurrency", min=1, help="Episodes at once.")]


def json_object(flag: str, text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{flag} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise UsageError(f'{flag} must be a JSON object, such as {{"name": 1}}')
    return value
