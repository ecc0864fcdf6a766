"""Finds and reads the files of the user's own code, as against libraries' and ours."""

import ast
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

_OURS = {"harness_gym", "harness_gym_verifiers", "harness_space", "orthogonal_designs"}
_READERS = {"read", "read_text", "read_bytes", "readlines", "load", "loads", "safe_load"}
_READERS |= {"read_csv", "read_json", "reader", "DictReader"}

_first_read: dict[Path, tuple[object, bytes]] = {}


@dataclass(frozen=True)
class OwnFile:
    module: str
    path: Path

    @property
    def name(self) -> str:
        """The same wherever the project is checked out."""
        folders = self.module.count(".") + (self.path.name == "__init__.py")
        return "/".join(self.path.parts[-1 - folders :])

    def tree(self) -> ast.Module:
        """As it was when first read, until it is imported again, since that is the code in use."""
        loaded = vars(sys.modules[self.module]) if self.module in sys.modules else {}
        is_loaded = loaded.get("__file__") == str(self.path)
        load = (loaded.get("__spec__") or loaded.get("__loader__")) if is_loaded else None
        if load is None or _first_read.get(self.path, (None,))[0] is not load:
            _first_read[self.path] = load, self.path.read_bytes()
        return _parsed(_first_read[self.path][1])

    def imports(self, nodes: Iterable[ast.AST]) -> Iterator["OwnFile"]:
        """Those inside functions too, which may not have run yet."""
        package = self.module if self.path.stem == "__init__" else self.module.rpartition(".")[0]
        for node in (each for top in nodes for each in ast.walk(top)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names]
                with suppress(ImportError):
                    if isinstance(node, ast.ImportFrom):
                        base = resolve_name("." * node.level + (node.module or ""), package)
                        names = [f"{base}.{name}" for name in names]
                    for name in names:
                        yield from files_of(name, self.path.parent)

    def data_files(self, nodes: Iterable[ast.AST]) -> Iterator[Path]:
        """Those that it reads, by a name written out, as it is loaded."""
        for top in nodes:
            if isinstance(top, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
                continue
            inside = list(ast.walk(top))
            if any(isinstance(each, ast.Attribute) and each.attr in _READERS for each in inside):
                texts = (each.value for each in inside if isinstance(each, ast.Constant))
                for text in (each for each in texts if isinstance(each, str)):
                    places = filter(os.path.isfile, [self.path.parent / text, Path(text)])
                    yield from list(places)[:1]


def own_file(module: str, path: object) -> OwnFile | None:
    if isinstance(path, str) and path.endswith(".py") and is_own(module, path):
        return OwnFile(module, Path(os.path.abspath(path))) if os.path.isfile(path) else None
    return None


def is_own(module: str, path: str) -> bool:
    """A package that was installed from a folder is the user's own too."""
    if module.partition(".")[0] in _OURS:
        return False
    real = os.path.realpath(path)
    return not real.startswith(library_folders()) or real in _installed_from_folders()


def files_of(module: str, beside: Path | None = None) -> Iterator[OwnFile]:
    """Of the module and the packages above it. It imports nothing."""
    top, *rest = module.split(".")
    if top in _OURS or top == "__main__":
        return
    with suppress(ImportError, ValueError):
        name, spec = top, find_spec(top) or PathFinder.find_spec(top, [str(beside or "")])
        while spec is not None:
            if file := own_file(name, spec.origin):
                yield file
            if not rest or not (folders := spec.submodule_search_locations):
                return
            part = rest.pop(0)
            name, spec = f"{name}.{part}", PathFinder.find_spec(part, list(folders))


@lru_cache(maxsize=256)
def _parsed(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([ast.Expr(ast.Constant(source))], [])


@cache
def library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    folders += [sysconfig.get_path("scripts"), os.path.dirname(os.path.dirname(__file__))]
    folders += [each for each in sys.path if each.endswith(("site-packages", "dist-packages"))]
    return tuple({os.path.join(os.path.realpath(each), "") for each in folders})


@cache
def _installed_from_folders() -> frozenset[str]:
    files: set[str] = set()
    for folder in library_folders():
        for origin in Path(folder).glob("*.dist-info/direct_url.json"):
            with suppress(OSError, ValueError):
                if "dir_info" in json.loads(origin.read_bytes()):
                    lines = origin.with_name("RECORD").read_text().splitlines()
                    files.update(folder + line.partition(",")[0] for line in lines)
    return frozenset(files)
