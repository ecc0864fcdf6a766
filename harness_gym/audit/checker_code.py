"""What a task's Python checkers call, read without running them."""

import ast
import warnings
from dataclasses import dataclass, field

from harness_gym.envs.clawgym.task import Task

_CLOCK = ("datetime.now", "datetime.utcnow", "datetime.today", "date.today", "time.time")
_LOADERS = (
    "spec_from_file_location",
    "SourceFileLoader",
    "run_path",
    "pickle.load",
    "pickle.loads",
    "sys.path.insert",
    "sys.path.append",
)
# Ours, and it loads only the task's own grader.
_TRUSTED = "run_grader.py"


@dataclass
class CheckerCode:
    """Each maps a name to its first place."""

    clock: dict[str, str] = field(default_factory=dict)
    loaders: dict[str, str] = field(default_factory=dict)


def read_checker_code(task: Task) -> CheckerCode:
    code = CheckerCode()
    for file in task.reward:
        if file.path.endswith(".py") and file.path != _TRUSTED:
            for node in ast.walk(_parsed(file.content or b"")):
                place = f"{file.path}, line {getattr(node, 'lineno', 0)}"
                called = _dotted(node.func) if isinstance(node, ast.Call) else ""
                if _is_one_of(called, _CLOCK):
                    code.clock.setdefault(called, place)
                if called in ("exec", "eval") or _is_one_of(called, _LOADERS):
                    code.loaders.setdefault(called, place)
    return code


def _is_one_of(called: str, names: tuple[str, ...]) -> bool:
    """By whole parts: `_time.time()` is `time.time()`, and `datetime.time(9, 30)` is not."""
    whole = f".{called}".replace("._", ".")
    return any(whole.endswith(f".{name}") for name in names)


def _parsed(source: bytes) -> ast.AST:
    """Code that does not parse shows up as a crash, when it is run."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Pass()


def _dotted(node: ast.AST) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([getattr(node, "id", ""), *reversed(names)])
