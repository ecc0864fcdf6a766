"""`harness-gym doctor`: what this machine offers, and what the tasks need of it."""

import shlex
from contextlib import closing

import typer

from harness_gym.cli import options
from harness_gym.envs import Runtime
from harness_gym.envs.clawgym.imports import missing_imports, needed_imports
from harness_gym.envs.clawgym.sources import default_source, open_source
from harness_gym.envs.core.task_lists import listed_tasks
from harness_gym.envs.core.transcript import printable
from harness_gym.envs.sandbox import Sandboxes
from harness_gym.envs.sandbox.diagnostics import fixes
from harness_gym.envs.sandbox.program import size


def command(
    tasks: options.Tasks = None,
    only: options.Only = None,
    sandbox: options.Sandbox = "auto",
    python: options.Python = None,
) -> None:
    source = open_source(tasks or default_source())
    ids = listed_tasks(only, source.ids, source.name)
    with closing(Sandboxes(Runtime(sandbox, python), source.private)) as sandboxes:
        _show_sandbox(sandboxes)
        needed = needed_imports(source, ids)
        missing = sorted(missing_imports(needed, sandboxes))
        interpreter = sandboxes.interpreter

    print(f"\nTasks: {printable(source.name)} ({len(ids)}), run by {interpreter}")
    for name, users in needed.items():
        state = "MISSING" if name in missing else "present"
        print(printable(f"  {name}: {state}; imported by {len(users)}, such as {users[0]}"))
    if missing:
        how = f"with `{shlex.quote(interpreter)} -m pip install`"
        how = "in the image" if sandboxes.backend.name == "container" else how
        print(
            "Those tasks go unscored, or score too low if the checker does without it. Install "
            f"what provides {', '.join(missing)} {how}."
        )
        raise typer.Exit(1)
    print("  No checker lacks an import.")


def _show_sandbox(sandboxes: Sandboxes) -> None:
    backend, limits = sandboxes.backend, sandboxes.limits
    print(f"Sandbox: {backend.name}. {backend.summary}")
    for failure in sandboxes.passed_over:
        print(f"  Passed over {failure}")
    for fix in fixes(sandboxes.passed_over):
        print(f"  {fix}")
    memory = (
        "hard" if backend.name == "container" else "hard for each process, watchdog for their sum"
    )
    processes = "hard" if backend.caps_processes else "watchdog"
    print(
        "\nLimits",
        f"  command    {limits.command_seconds:g} s, hard",
        f"  checker    {limits.checker_seconds:g} s, hard",
        f"  output     {limits.output_chars} characters shown, hard",
        f"  memory     {size(limits.memory_bytes)}, {memory}",
        f"  disk       {size(limits.disk_bytes)}, hard for each file, watchdog for their sum",
        f"  processes  {limits.processes}, {processes}",
        sep="\n",
    )
