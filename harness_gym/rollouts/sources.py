"""Digests of the user's own code behind a run, which a rerun must match.

They come from source text and not from live values, so a port, a time or a tool's state never
makes an unchanged program look changed.
"""

import ast
import dis
import inspect
import os
import re
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from harness_gym.rollouts.own_files import OwnFile, files_of, is_own, own_file
from harness_gym.rollouts.script_parts import parts_used
from harness_gym.rollouts.worker import OutsidePlay
from harness_space.hashing import stable_hash

_PLAIN = (str, bytes, int, float, bool, type(None))
_MOST_DEPTH = 10
# Enough to reach a function inside a library's tool, inside its server.
_MOST_FOREIGN_OBJECTS = 5
_NO_FILE = "code that is in no file"


class Sources:
    """`roles` are what the run was given, such as `score`. `others` may hold more of its code.

    `has_computed_values` says that a function is bound to a value that no source spells out.
    """

    def __init__(self, roles: Mapping[str, object], others: Iterable[object] = ()) -> None:
        self._used: dict[OwnFile, set[CodeType]] = defaultdict(set)
        self._programs: list[Path] = []
        self._loose: list[FunctionType] = []
        self.has_computed_values = False
        for each in (*roles.values(), *others):
            self._search(each)
        callers = list(_callers())
        files = self._file_digests(callers)
        nodes = [node for file in {*self._used, *callers} for node in ast.walk(file.tree())]
        self._written = {repr(node.value) for node in nodes if isinstance(node, ast.Constant)}
        self._rebound = {n for node in nodes if isinstance(node, ast.Nonlocal) for n in node.names}
        outlines = {name: self._outline(each, ()) for name, each in roles.items()}
        outlines[_NO_FILE] = sorted({repr(self._outline(each, ())) for each in self._loose})
        self.digests = {
            "files": files,
            "roles": {name: _digest(each) for name, each in outlines.items() if each},
            "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        }

    def changes_since(self, stored: Mapping[str, Any]) -> list[str]:
        """A file that was only renamed has not changed. Each Python has bytecode of its own."""
        now: dict[str, Any] = self.digests
        known, before = stored.get("files", {}).values(), stored.get("roles", {})
        changed = [name for name, digest in now["files"].items() if digest not in known]
        if stored.get("python") == now["python"]:
            roles = [name for name in before | now["roles"] if name != _NO_FILE or not changed]
            changed += [
                name if name == _NO_FILE else f"the {name}"
                for name in roles
                if before.get(name) != now["roles"].get(name)
            ]
        return changed

    def _search(self, root: object) -> None:
        """Finds the user's functions, whatever holds them."""
        waiting, seen = deque([(root, 0, 0)]), {}
        while waiting:
            thing, depth, foreign = waiting.popleft()
            if id(thing) in seen or depth > _MOST_DEPTH or foreign > _MOST_FOREIGN_OBJECTS:
                continue
            seen[id(thing)] = thing
            is_foreign = not (_is_own_class(type(thing)) or _is_ours(type(thing)))
            foreign += is_foreign and type(thing).__module__ != "builtins"
            held = (each for each in self._held_by(thing) if type(each) not in _PLAIN)
            # A proxy may raise anything when it is looked at.
            with suppress(Exception):
                waiting.extend((each, depth + 1, foreign) for each in held)

    def _held_by(self, thing: Any) -> Iterator[object]:
        if type(thing) is str:
            if re.fullmatch(r"[\w.]+:[\w.-]+", thing):
                self._add(files_of(thing.partition(":")[0]))
        elif type(thing) is FunctionType:
            if file := _file_of(thing):
                self._used[file].add(thing.__code__)
            elif _is_loose(thing):
                self._loose.append(thing)
                yield from _globals_read(thing).values()
            yield from (*_bound(thing).values(), *vars(thing).values())
        elif isinstance(thing, ModuleType):
            self._add(filter(None, [own_file(thing.__name__, vars(thing).get("__file__"))]))
        elif isinstance(thing, type):
            yield from _methods(thing)
        elif isinstance(thing, dict | list | tuple | set | frozenset):
            yield from list(thing.values() if isinstance(thing, dict) else thing)
        elif isinstance(thing, MethodType):
            yield from (thing.__func__, thing.__self__)
        elif isinstance(thing, partial):
            yield from (thing.func, thing.args, thing.keywords)
        else:
            yield type(thing)
            if type(thing).__name__ == "StdioServerParameters":
                self._add_server([thing.command, *thing.args], Path(thing.cwd or ""))
            yield from list(vars(thing).values())

    def _add(self, files: Iterable[OwnFile]) -> None:
        for file in files:
            self._used.setdefault(file, set())

    def _add_server(self, command: list[str], folder: Path) -> None:
        """An MCP server's script. The other files in its command may be ones that it writes."""
        for before, word in zip(["", *command], command, strict=False):
            if before == "-m":
                self._add([*files_of(f"{word}.__main__", folder)])
            elif file := own_file(Path(word).stem, str(folder / word)):
                self._add([file])
            elif word.endswith((".js", ".mjs", ".ts", ".sh")) and os.path.isfile(folder / word):
                self._programs.append(folder / word)

    def _file_digests(self, callers: Iterable[OwnFile]) -> dict[str, str]:
        all_used = set().union(*self._used.values())
        # The script may have given arguments to a class or a factory from another file.
        self._add(file for file in callers if file.module == "__main__")
        digests, data, waiting = {}, list(self._programs), list(self._used)
        for file in waiting:
            nodes: list[ast.AST] = [node for node in file.tree().body if not _is_main_guard(node)]
            if file.module == "__main__":
                nodes = parts_used(file.tree(), self._used[file], all_used)
            if nodes:
                digests[file.name] = _digest(*map(ast.unparse, nodes))
            data += file.data_files(nodes)
            waiting += [each for each in dict.fromkeys(file.imports(nodes)) if each not in waiting]
            self._add(waiting)
        for path in sorted(set(data)):
            with suppress(OSError):
                digests[path.name] = _digest(digests.get(path.name), _content(path))
        return dict(sorted(digests.items()))

    def _outline(self, thing: Any, above: tuple[object, ...], is_bound: bool = False) -> Any:
        """Which function it is, and what it is bound to. It leaves out all that can be mutated."""
        kind, inside = type(thing), (*above, thing)
        if len(above) > _MOST_DEPTH or any(thing is each for each in above):
            return None
        if kind in _PLAIN:
            spelt = repr(abs(thing) if kind in (int, float) else thing)
            if is_bound and thing is not None and (spelt not in self._written or "://" in spelt):
                self.has_computed_values = True
                return None
            return None if thing is None else repr(thing)
        parts: Iterable[object]
        if kind is FunctionType:
            is_loose = _is_loose(thing)
            bound = {k: v for k, v in _bound(thing).items() if k not in self._rebound}
            if not (is_loose or _file_of(thing)):
                # A library's decorator, around a function that may be the user's.
                return self._outline(vars(thing).get("__wrapped__"), inside)
            values = (*bound.values(), *(_globals_read(thing).values() if is_loose else ()))
            held = [self._outline(each, inside, not is_loose) for each in values]
            return _digest(_bytecode(thing.__code__), held)
        if kind is tuple:
            parts = thing
        elif kind is partial:
            parts, is_bound = (thing.func, *thing.args, *thing.keywords.values()), True
        elif kind is MethodType:
            parts = (thing.__func__, thing.__self__)
        elif kind is OutsidePlay:
            parts = (thing.play,)
        else:
            parts = _methods(thing if issubclass(kind, type) else kind)
        return [each for part in parts if (each := self._outline(part, inside, is_bound))]


def _callers() -> Iterator[OwnFile]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        names = frame.f_globals
        if file := own_file(str(names.get("__name__")), names.get("__file__")):
            yield file


def _file_of(function: FunctionType) -> OwnFile | None:
    names = function.__globals__
    return own_file(str(names.get("__name__")), names.get("__file__"))


def _is_loose(function: FunctionType) -> bool:
    """As in a notebook. What a library generates has a name such as `<string>`, and no script."""
    names = function.__globals__
    if os.path.isfile(names.get("__file__") or ""):
        return False
    return names.get("__name__") == "__main__" or names.get(function.__name__) is function


def _is_ours(kind: type) -> bool:
    return str(kind.__module__).startswith("harness_gym.")


def _is_own_class(kind: type) -> bool:
    module = str(kind.__module__)
    path = getattr(sys.modules.get(module), "__file__", None)
    return is_own(module, path) if path else module == "__main__"


def _methods(kind: type) -> list[FunctionType]:
    members = [m for base in kind.__mro__ if _is_own_class(base) for m in vars(base).values()]
    members = [
        each.__func__ if type(each) in (staticmethod, classmethod) else each for each in members
    ]
    return [each for each in members if type(each) is FunctionType]


def _bound(function: FunctionType) -> dict[str, object]:
    values: dict[str, object] = {"*": function.__defaults__, **(function.__kwdefaults__ or {})}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def _globals_read(function: FunctionType) -> dict[str, object]:
    """A name that it also assigns holds state, and is no constant."""
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    steps = [step for code in codes for step in dis.get_instructions(code)]
    read, written = (
        {step.argval for step in steps if step.opname == f"{verb}_GLOBAL"}
        for verb in ("LOAD", "STORE")
    )
    names = function.__globals__
    return {name: names[name] for name in sorted((read - written) & names.keys())}


def _bytecode(thing: object) -> object:
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, [_bytecode(each) for each in thing.co_consts]
    return sorted(map(repr, thing)) if isinstance(thing, frozenset) else thing


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _content(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()


def _digest(*parts: object) -> str:
    return f"{stable_hash(repr(parts)) % 2**48:012x}"
