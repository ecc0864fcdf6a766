"""How to start one agent program without a terminal, and point it at the relay."""

import json
import os
from hashlib import blake2b
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field

from harness_gym.envs.sandbox.layout import HOME, WORKSPACE
from harness_gym.storage.json_files import read_text, validated
from harness_space.config.yaml_file import read_yaml
from harness_space.errors import UsageError, suggestion
from harness_space.templates import TemplateFailure, render

PORT = 18431
"""On the jail's own loopback, so every episode can use the same one."""

_BUNDLED = Path(__file__).parent / "adapters"


class Adapter(BaseModel):
    """`docs/own-agent.md` describes each field. Paths in `files` start at the home folder."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1]
    name: str = Field(pattern=r"^\w[\w.-]*$")
    version: str = Field(pattern=r"^\w[\w.+-]*$")
    program: str = Field(min_length=1)
    arguments: list[str] = []
    task_on_stdin: bool = False
    environment: dict[str, str] = {}
    files: dict[str, str] = {}
    readable: list[str] = []
    helpers: list[str] = []
    native_tools: bool = True
    version_arguments: list[str] = ["--version"]
    install: str = ""

    @property
    def install_hint(self) -> str:
        command = render(self.install, version=self.version)
        return f"Install it with: {command}" if command else f"Install version {self.version}"

    @property
    def digest(self) -> str:
        """Of the fields that shape an episode, and not those that find the program."""
        fields = (self.arguments, self.task_on_stdin, self.environment, self.files)
        text = json.dumps([*fields, self.native_tools], sort_keys=True)
        return blake2b(text.encode(), digest_size=6).hexdigest()

    def filled(self, task: str, context_tokens: int, key: str = "not-a-key") -> dict[str, Any]:
        """`key` is the episode's. The model's real name and key stay with the policy."""
        values = {
            "task": task,
            "url": f"http://127.0.0.1:{PORT}",
            "model": "policy",
            "key": key,
            "context_tokens": context_tokens,
            "home": HOME,
            "workspace": WORKSPACE,
        }
        return {
            "arguments": [render(each, **values) for each in self.arguments],
            "environment": {n: render(text, **values) for n, text in self.environment.items()},
            "files": {path: render(text, **values) for path, text in self.files.items()},
        }


def load_adapter(agent: str | os.PathLike[str]) -> Adapter:
    """Reads the description of how to run an agent program.

    Args:
        agent: A bundled adapter's name, with `@version` to pin another version, or the path of a
            YAML file.

    Returns:
        The adapter, ready to give to `Agent`.
    """
    bundled = {path.stem: path for path in sorted(_BUNDLED.glob("*.yaml"))}
    name, _, version = os.fspath(agent).partition("@")
    if name in bundled:
        return _read(bundled[name], {"version": version} if version else {})
    if not Path(agent).expanduser().is_file():
        hint = suggestion(name, bundled)
        raise UsageError(f"{os.fspath(agent)!r} is no bundled agent and no YAML file. {hint}")
    return _read(Path(agent).expanduser(), {})


def _read(path: Path, overrides: dict[str, str]) -> Adapter:
    # It names the line of a mistake, and refuses a key that is given twice.
    read_yaml(path)
    # This loader keeps every value as text, so that version 1.10 does not become 1.1.
    data = yaml.load(read_text(path), yaml.BaseLoader)
    if isinstance(data, dict):
        data |= {**overrides, **({"format": 1} if data.get("format") == "1" else {})}
    adapter = validated(data, Adapter, path)
    try:
        render(adapter.install, version=adapter.version)
        uses_task = adapter.filled("one task", 1) != adapter.filled("another", 1)
    except TemplateFailure as error:
        raise UsageError(f"{path} has a template that cannot be filled: {error}") from None
    if not adapter.task_on_stdin and not uses_task:
        raise UsageError(f"{path} never passes the task on; use {{{{ task }}}} or task_on_stdin")
    for name in adapter.files:
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UsageError(f"{path}: files: {name!r} must lie inside the home folder")
    return adapter
