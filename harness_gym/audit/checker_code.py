"""What a task's Python checkers import and call, read without running them."""

import ast
import warnings
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from harness_gym.envs.clawgym.task import Task

_CLOCK = ("datetime.now", "datetime.utcnow", "datetime.today", "date.today", "time.time")
_LOADERS = (
    "spec_from_file_location",
    "SourceFileLoader",
    "run_path",
    "path.insert",
    "path.append",
)
# Ours, and it loads only the task's own grader.
_TRUSTED = "run_grader.py"


@dataclass
class CheckerCode:
    """Each maps a name to its first place. `imports` leaves out the task's own modules."""

    imports: dict[str, str] = field(default_factory=dict)
    clock: dict[str, str] = field(default_factory=dict)
    loaders: dict[str, str] = field(default_factory=dict)


def read_checker_code(task: Task, outputs: list[str]) -> CheckerCode:
    """`outputs` are the files that the policy is to write."""
    paths = [*(file.path for file in (*task.reward, *task.inputs)), *outputs]
    own = {part.removesuffix(".py") for path in paths for part in _module_parts(path)}
    code = CheckerCode()
    for file in task.reward:
        if file.path.endswith(".py") and file.path != _TRUSTED:
            for node in ast.walk(_parsed(file.content or b"")):
                place = f"{file.path}, line {getattr(node, 'lineno', 0)}"
                for name in _imported(node):
                    if name not in own:
                        code.imports.setdefault(name, place)
                called = _dotted(node.func) if isinstance(node, ast.Call) else ""
                if called.endswith(_CLOCK):
                    code.clock.setdefault(called, place)
                if called == "exec" or (called.endswith(_LOADERS) and _is_loader(called)):
                    code.loaders.setdefault(called, place)
    return code


def _is_loader(called: str) -> bool:
    """Any list may be called `path`."""
    return "path." not in called or called.startswith("sys.path.")


def _module_parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path).parts if path.endswith(".py") else ()


def _parsed(source: bytes) -> ast.AST:
    """Code that does not parse shows up as a crash, when it is run."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Pass()


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return []


def _dotted(node: ast.AST) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([getattr(node, "id", ""), *reversed(names)])
