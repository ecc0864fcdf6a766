"""Finds the modules that checkers import and the tasks' interpreter lacks.

Many checkers catch a failed import and carry on, so a missing module lowers scores in silence.
"""

import ast
import shlex
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import PurePosixPath

from harness_gym.envs.clawgym.task import BrokenTask, Task, TaskSource
from harness_gym.envs.sandbox import Sandboxes

_FIND_MISSING = (
    "import importlib.util, sys; "
    "print(*(name for name in sys.argv[1:] if importlib.util.find_spec(name) is None))"
)


def checker_imports(task: Task) -> set[str]:
    """Top-level modules, apart from the standard library's and the task's own."""
    imported: set[str] = set()
    for file in task.reward:
        if file.path.endswith(".py") and file.content:
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                imported |= _imports(ast.parse(file.content))
    files = (*task.inputs, *task.reward)
    own = {part.removesuffix(".py") for file in files for part in PurePosixPath(file.path).parts}
    # The prompt may ask the policy to write the module that the checker imports.
    asked_for = {
        name for name in imported if f"{name}.py" in task.prompt or f"{name}/" in task.prompt
    }
    return imported - own - asked_for - sys.stdlib_module_names


def needed_imports(source: TaskSource) -> dict[str, list[str]]:
    """Each module, with the tasks whose checkers import it."""
    needed: dict[str, list[str]] = {}
    for task_id in source.ids:
        with suppress(BrokenTask, OSError):
            for name in checker_imports(source.load(task_id)):
                needed.setdefault(name, []).append(task_id)
    return dict(sorted(needed.items()))


def missing_imports(names: Iterable[str], sandboxes: Sandboxes) -> set[str]:
    """Asks the interpreter inside a sandbox, which may see less than ours does."""
    with closing(sandboxes.open()) as sandbox:
        answer = sandbox.run(shlex.join(["python3", "-c", _FIND_MISSING, *names]), seconds=60)
    return set(answer.stdout.split())


def _imports(tree: ast.AST) -> set[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}
