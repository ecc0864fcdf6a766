"""One installed agent program, and how it is started in a sandbox."""

import json
import os
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness_gym.blackbox.adapter import PORT, Adapter, load_adapter
from harness_gym.blackbox.install import find_install
from harness_gym.envs.sandbox import WORKSPACE, Sandbox
from harness_gym.envs.sandbox.layout import HOME, ROOT
from harness_gym.envs.sandbox.program import Completed
from harness_space.errors import UsageError, whole_number
from harness_space.text import clip, encodable

RELAY_SOCKET = f"{ROOT}/relay.sock"

_PLAN, _TASK, _BRIDGE = (f"{ROOT}/agent/{name}" for name in ("plan.json", "task.txt", "bridge.py"))
# The episode keeps the time, and stops the jail through the relay.
_NO_LIMIT = 10.0**7


class Agent:
    """An installed agent program, such as a coding assistant.

    Args:
        adapter: Says how to run it.
        program: The executable, if it is not on PATH.
        context_tokens: The size of the model's context window.
    """

    def __init__(
        self,
        adapter: str | os.PathLike[str] | Adapter,
        program: str | os.PathLike[str] | None = None,
        *,
        context_tokens: int = 128_000,
    ) -> None:
        self.adapter = adapter if isinstance(adapter, Adapter) else load_adapter(adapter)
        self.install = find_install(self.adapter, program)
        self.context_tokens = whole_number("context_tokens", context_tokens, 1)

    @property
    def name(self) -> str:
        """What its records have for a harness."""
        return f"{self.adapter.name}@{self.adapter.version}"

    def check(self, sandbox: Sandbox) -> None:
        """Raises `UsageError` unless the pinned version runs in `sandbox`."""
        adapter, command = self.adapter, [*self.install.command, *self.adapter.version_arguments]
        environment = adapter.filled("", self.context_tokens)["environment"]
        answer = sandbox.run(shlex.join(command), 300, environment)
        said = " ".join(f"{answer.stopped} {answer.stdout} {answer.stderr}".split())
        if answer.stopped or answer.exit_code:
            raise UsageError(f"{command[0]} does not run in the sandbox: {clip(said, 600)}")
        if not re.search(rf"(?<![\d.]){re.escape(adapter.version)}(?!\.?\d)", said):
            raise UsageError(
                f"{self.install.command[-1]} is not version {adapter.version}; it says "
                f"{said[:120]!r}. {adapter.install_hint}, or pin yours, as {adapter.name}@VERSION"
            )
        for helper in adapter.helpers:
            if sandbox.run(shlex.join(["command", "-v", helper]), 60).exit_code:
                raise UsageError(
                    f"some of {adapter.name}'s tools would fail and lower its scores, because the "
                    f"sandbox has no {helper!r}; install it in /usr/bin or /usr/local/bin"
                )

    def prepare(self, sandbox: Sandbox, task: str, key: str) -> Callable[[], Completed]:
        """Gives the function that runs it to its end, once a relay is at `RELAY_SOCKET`."""
        task = encodable(task).replace("\0", "")
        filled = self.adapter.filled(task, self.context_tokens, key)
        plan = {
            "command": [*self.install.command, *filled["arguments"]],
            "environment": filled["environment"],
            "stdin": _TASK if self.adapter.task_on_stdin else "/dev/null",
            "cwd": WORKSPACE,
            "relay": RELAY_SOCKET,
            "port": PORT,
        }
        files = {f"{HOME}/{path}": text for path, text in filled["files"].items()}
        files[_BRIDGE] = Path(__file__).with_name("bridge.py").read_text(encoding="utf-8")
        for path, text in {**files, _PLAN: json.dumps(plan), _TASK: task}.items():
            sandbox.files.write(path, text)
        return partial(sandbox.run, f"exec python3 -I {_BRIDGE} {_PLAN}", _NO_LIMIT)
