"""Finds the modules that checkers import and the tasks' interpreter lacks.

Many checkers catch a failed import and carry on, so a missing module lowers scores in silence.
"""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import PurePosixPath

from harness_gym.envs.clawgym.task import BrokenTask, Task, TaskSource
from harness_gym.envs.sandbox import SandboxError, Sandboxes

_FIND_MISSING = (
    "import importlib.util, sys; "
    "print(*(name for name in sys.argv[1:] if name not in sys.modules "
    "and importlib.util.find_spec(name) is None))"
)
_IMPORTED = re.compile(r"(?m)(?:^|[;:])[ \t]*import[ \t]+((?:\\\n|.)+)")
_IMPORTED_FROM = re.compile(r"from[ \t]+(\w+)[\w.]*[ \t]+import\b")
_RUN_AS_MODULE = re.compile(r"""(?:python[\d.]*|executable)["',\s]+-m["',\s]+(\w+)""")
_LOADS_WORK = re.compile(r"sys\.path|PYTHONPATH|\bcd |cwd=|chdir|pytest")


def named_modules(task: Task) -> set[str]:
    """Found quickly: every module of `checker_imports`, and perhaps some other words."""
    text = _checker_text(task)
    names = {*_IMPORTED_FROM.findall(text), *_RUN_AS_MODULE.findall(text)}
    for listed in _IMPORTED.findall(text):
        names.update(re.findall(r"(?:^|,)[\s\\]*(\w+)", listed))
    return {name for name in names if name.isidentifier()} - sys.stdlib_module_names


def checker_imports(task: Task, only_required: bool = False) -> set[str]:
    """Top-level modules, apart from the standard library's and the task's own.

    `only_required` leaves out those whose absence the checker catches.
    """
    imported: set[str] = set()
    for file in task.reward:
        text = (file.content or b"").decode(errors="replace")
        if file.path.endswith(".py") and file.content:
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                imported |= _imports(ast.parse(file.content), only_required)
        elif file.path.endswith(".sh"):
            imported.update(_RUN_AS_MODULE.findall(re.sub(r"(?m)^\s*#.*", "", text)))
    files = (*task.inputs, *task.reward)
    own = {part.removesuffix(".py") for file in files for part in PurePosixPath(file.path).parts}
    # The prompt may ask the policy to write the module that the checker imports.
    after = r"\b" if _LOADS_WORK.search(_checker_text(task)) else r"(\.py|/)"
    asked_for = {name for name in imported if re.search(rf"\b{name}{after}", task.prompt)}
    return imported - own - (asked_for - {"pytest"}) - sys.stdlib_module_names


def needed_imports(source: TaskSource, ids: Iterable[str] | None = None) -> dict[str, list[str]]:
    """Each module, with the tasks whose checkers import it."""
    needed: dict[str, list[str]] = {}
    for task_id in source.ids if ids is None else ids:
        with suppress(BrokenTask, OSError):
            for name in checker_imports(source.load(task_id)):
                needed.setdefault(name, []).append(task_id)
    return dict(sorted(needed.items()))


def missing_imports(names: Iterable[str], sandboxes: Sandboxes) -> set[str]:
    """Asks the interpreter inside a sandbox, which may see less than ours does."""
    with closing(sandboxes.open()) as sandbox:
        answer = sandbox.run(shlex.join(["python3", "-c", _FIND_MISSING, *names]), seconds=60)
    if answer.exit_code or answer.stopped:
        raise SandboxError(f"Python does not run in it: {answer.stopped or answer.stderr}")
    return set(answer.stdout.split())


def _checker_text(task: Task) -> str:
    scripts = (file.content or b"" for file in task.reward if file.path.endswith((".py", ".sh")))
    return b"\n".join(scripts).decode(errors="replace")


def _imports(tree: ast.AST, only_required: bool) -> set[str]:
    names, pending = [], [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
        elif isinstance(node, ast.List | ast.Tuple):
            names += _run_as_module(node.elts)
        if not (only_required and _may_be_skipped(node)):
            pending += ast.iter_child_nodes(node)
    return {name.partition(".")[0] for name in names}


def _run_as_module(words: list[ast.expr]) -> list[str]:
    """In a command such as `[sys.executable, "-m", "pytest"]`."""
    match words:
        case [program, ast.Constant("-m"), ast.Constant(str(name)), *_]:
            return [name] * bool(re.search("python|executable", ast.unparse(program), re.I))
    return []


def _may_be_skipped(node: ast.AST) -> bool:
    """A `try` that is there for its imports, or an `if` on Python's version or on type checking."""
    if isinstance(node, ast.If):
        return bool(re.search("TYPE_CHECKING|version_info|platform", ast.unparse(node.test)))
    if not isinstance(node, ast.Try):
        return False
    caught = " ".join(ast.unparse(each.type) for each in node.handlers if each.type)
    has_own_import = any(isinstance(each, ast.Import | ast.ImportFrom) for each in node.body)
    return "ImportError" in caught or "ModuleNotFoundError" in caught or has_own_import
